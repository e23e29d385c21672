"""Random histories of an owner and two doors, checked against a model that knows only what each admin did.

No board admits against a revocation that it has confirmed. Once the faults end, all hold the same people, the owner
obeys every revocation that any of them kept, and nobody is lost or locked out for good.
"""

import logging
import random
import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from mgface_edge.admin import invitations
from mgface_edge.admin.context import Actor, Admin
from mgface_edge.errors import UserError
from mgface_edge.people.backup import back_up
from mgface_edge.people.database import downgrade
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.restore import restore
from mgface_edge.people.store import Store
from mgface_edge.replication.door_status import OFFLINE_SECONDS
from mgface_edge.replication.envelope import new_key, public_key
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.registry import Registry
from support.stepped_site import SteppedBoard, World

EVENTS_A_HISTORY = 24
PASSPHRASE = "a long passphrase"
MEMORY = Path("/dev/shm")


@dataclass(eq=False)
class Revoked:
    """What an admin took away: a field of a person, `erased`, `lockdown`, or `door` with its key."""

    what: str
    who: str | None = None
    value: object = None
    heard_by: set[str] = field(default_factory=set)

    def holds_for(self, person: Person | None) -> bool:
        match self.what:
            case _ if person is None:
                return True
            case "suspended":
                return person.suspended
            case "valid_until":
                return person.valid_until is not None and person.valid_until <= self.value
            case "groups" | "badges":
                return self.value not in getattr(person, self.what)
        return False


class SiteHistory:
    def __init__(self, folder: Path, world: World, seed: int):
        self.folder, self.world, self.rng = folder, world, random.Random(seed)
        self.owner, *self.doors = self.boards = [
            SteppedBoard(world, folder / name) for name in ("front", "back", "side")
        ]
        self.events: list[str] = []
        self.in_force: list[Revoked] = []
        self.ever_revoked: set[tuple[str | None, str]] = set()
        self.members: set[str] = set()
        """Whom the owner's present card has had."""
        self.at_doors: dict[str, set[str]] = defaultdict(set)
        """Whom each door's present card has had."""
        self.lost_power: set[str] = set()
        """Doors whose last report may confirm a lockdown that went with their power, until they hear the owner."""
        self.just_mended: set[str] = set()
        """Doors that have not run since their disk was mended, and so have saved nothing yet."""
        self.backups, self.images = [], []
        self._checked = {}

    def set_up(self):
        for _ in range(3):
            self.enrol()
        for door in self.doors:
            self.join(door)
        self.owner.start()
        self.settle()
        self.back_up()
        self.take_image()

    def run(self):
        self.set_up()
        for event in self.rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=EVENTS_A_HISTORY):
            self.events.append(event)
            with suppress(UserError):  # the disk is full, say, and the admin was told
                getattr(self, event)()
            self.check_owner()
            if self.rng.random() < 0.4:
                self.settle()
            for board in self.rng.choices(self.boards, k=self.rng.randrange(3)):
                self.step(board)
            self.world.seconds += self.rng.choice([0.3, 0.3, 1, 3, 11])
        self.heal()
        self.check_the_end()

    # What admins do

    def enrol(self):
        person = Person(new_person_id(), f"Made-up {self.rng.random()}", frozenset(["staff"]))
        with Store(self.owner.home).writing() as gallery:
            gallery.put(PersonRecord(person, 1, ()))
            gallery.update(person.id, badges=(_badge(person),))
        self.members.add(person.id)

    def revoke(self):
        person, day = self.someone(), date(2040, 1, self.rng.randint(1, 5))
        what, new, value = self.rng.choice(
            [
                ("suspended", True, None),
                ("valid_until", day, day),
                ("groups", frozenset(), "staff"),
                ("badges", (), _badge(person)),
            ]
        )
        if getattr(person, what) != new:
            self.edit(person, **{what: new})
            self.note(what, person.id, value)

    def widen(self):
        person = self.someone()
        self.edit(person, **dict([self.rng.choice(list(_full_access(person).items()))]))

    def erase(self):
        person = self.someone()
        with Store(self.owner.home).writing() as gallery:
            gallery.erase(person.id)
        self.note("erased", person.id)

    def lock_down(self):
        was_on = self.owner.lockdown.is_on()
        with suppress(UserError):
            self.owner.lockdown.set(True)
        if self.owner.sync and not was_on:
            self.note("lockdown")

    def end_lockdown(self):
        if self.owner.lockdown.is_on():
            self.owner.lockdown.set(False)
            self.in_force = [revoked for revoked in self.in_force if revoked.what != "lockdown"]

    def replace_door(self):
        """A board is removed, and a new one joins under its name."""
        if holder := Registry.require(self.owner.home).holders.get("side"):
            invitations.remove(self.admin, "side")
            self.note("door", "side", holder)
        self.lose(door := self.doors[1])
        shutil.rmtree(door.home, ignore_errors=True)
        self.join(door)

    def back_up(self):
        back_up(self.owner.home, file := self.folder / f"backup-{len(self.backups)}", PASSPHRASE)
        self.backups.append((file, set(self.members)))

    def take_image(self):
        image = shutil.copytree(self.owner.home, self.folder / f"image-{len(self.images)}")
        self.images.append((image, set(self.members)))

    def restore(self):
        file, members = self.rng.choice(self.backups)
        restore(self.owner.home, file, PASSPHRASE)
        self.members |= members

    def restore_on_a_blank_card(self):
        self.lose(self.owner)
        shutil.rmtree(self.owner.home)
        self.members = set()
        self.restore()
        self.start_owner_late()

    def put_back_an_image(self):
        self.lose(self.owner)
        shutil.rmtree(self.owner.home)
        image, members = self.rng.choice(self.images)
        shutil.copytree(image, self.owner.home)
        self.members = set(members)
        self.start_owner_late()

    def restore_a_damaged_gallery(self):
        self.world.bad_disks.pop(self.owner.home, None)
        (self.owner.home / "gallery.db").write_bytes(b"")
        for board in self.boards * 2:
            self.step(board)
        for name in ("gallery.db", "gallery.key"):
            (self.owner.home / name).unlink()
        self.members = set()
        self.restore()

    def fail_an_upgrade(self):
        self.kill(board := self.rng.choice(self.boards))
        self.world.bad_disks.pop(board.home, None)
        downgrade(board.home, 2)
        board.start()
        if board is not self.owner:  # it still obeys, but has no signatures to hand back until it has copied them again
            self.check_door(board)
            self.at_doors.pop(board.name, None)
            self.world.seconds += OFFLINE_SECONDS + 1
            for revoked in self.in_force:
                if revoked.what not in ("lockdown", "door"):
                    revoked.heard_by.discard(board.name)

    # What goes wrong

    def kill(self, board=None):
        board = board or self.rng.choice(self.boards)
        board.kill()
        self.note_kill(board)

    def kill_while_sending(self):
        if channel := self.rng.choice(self.boards).channel:
            channel.sends_left = self.rng.randrange(5)

    def cut_off(self):
        self.rng.choice(self.boards).cut_off()

    def break_a_disk(self):
        self.world.bad_disks[self.rng.choice(self.boards).home] = self.rng.choice(["full", "read_only"])

    def wipe_broker(self):
        self.world.wipe_broker()

    def mend(self, board=None):
        for each in [board] if board else self.rng.sample(self.boards, 2):
            if self.world.bad_disks.pop(each.home, None) and each.sync and each is not self.owner:
                self.just_mended.add(each.name)
            each.cut_off(False)
            if each.channel:
                each.channel.sends_left = float("inf")
            if not each.sync and each.home.exists():
                each.start()

    # The model

    @property
    def admin(self):
        return Admin(self.owner.home, Actor("tester"), lambda: self.owner.config, None)

    def people(self, board) -> dict[str, Person]:
        return {person.id: person for person in Store(board.home).people()}

    def someone(self) -> Person:
        if not (people := sorted(self.people(self.owner).values(), key=lambda person: person.name)):
            raise UserError("Nobody is left", "")
        return self.rng.choice(people)

    def edit(self, before: Person, **fields):
        """An admin lifts only what they could see."""
        with Store(self.owner.home).writing() as gallery:
            after = gallery.update(before.id, **fields)
        self.in_force = [
            revoked
            for revoked in self.in_force
            if not (revoked.who == before.id and revoked.holds_for(before) and not revoked.holds_for(after))
        ]

    def note(self, what, who=None, value=None):
        self.in_force.append(Revoked(what, who, value, {"front"}))
        self.ever_revoked.add((who, what))

    def note_kill(self, board):
        """A lockdown that no disk would take is lost with the power."""
        unsaved = board.home in self.world.bad_disks or board.name in self.just_mended
        if unsaved or (board is self.owner and not board.lockdown.is_on()):
            for revoked in self.in_force:
                if revoked.what in ("lockdown", "door") and not (board is self.owner and revoked.what == "door"):
                    revoked.heard_by.discard(board.name)
            if board is not self.owner:
                self.lost_power.add(board.name)

    def lose(self, board):
        board.kill()
        self.world.bad_disks.pop(board.home, None)
        self.at_doors.pop(board.name, None)
        for revoked in self.in_force:
            revoked.heard_by.discard(board.name)

    def start_owner_late(self):
        """Changes that it makes first may be as many as it lost."""
        for _ in range(self.rng.randrange(3)):
            with suppress(UserError):
                self.rng.choice([self.enrol, self.revoke])()
        self.owner.start()

    def join(self, door):
        token = invitations.invite(self.admin, door.name, "mqtt://broker", 24, "front")
        door.kill()
        door.home.mkdir(exist_ok=True)
        Membership(**token.model_dump(exclude={"expires"}), private_key=new_key()).save(door.home)
        door.start()

    def step(self, board):
        was_running = board.sync
        board.step()
        if not board.sync:
            if was_running:
                self.note_kill(board)
        elif board is self.owner:
            self.note_confirmations()
        else:
            self.just_mended.discard(board.name)
            if board.part.is_caught_up:
                self.lost_power.discard(board.name)
            self.check_door(board)

    def settle(self, seconds=0.1):
        for _ in range(40):
            for board in self.boards:
                self.step(board)
            self.world.seconds += seconds
            owner = self.owner.part
            is_busy = owner and owner.is_connected and not (owner.has_published or self.owner.sync._error)
            if not (is_busy or any(board.channel and board.channel.has_mail for board in self.boards)):
                return
            self.world.seconds += 0.5 * bool(owner and owner.is_recovering)
        raise AssertionError("The site never falls quiet")

    def note_confirmations(self):
        owner = self.owner.part
        for door in owner.doors() if owner.has_published else ():
            if owner.registry.holders.get(door.name) != self.key_of(door.name) or door.name in self.lost_power:
                continue
            for revoked in self.in_force:
                awaited = "mode" if revoked.what == "lockdown" else "people"
                if "front" in revoked.heard_by and door.state == "online" and door.has_confirmed(awaited):
                    revoked.heard_by.add(door.name)

    def key_of(self, name):
        membership = Membership.load(self.folder / name)
        return membership and public_key(membership.private_key)

    def check_owner(self):
        people = self.people(self.owner)
        for revoked in self.in_force:
            if "front" in revoked.heard_by and revoked.what not in ("lockdown", "door"):
                assert revoked.holds_for(people.get(revoked.who)), ("front", revoked)

    def check_door(self, door):
        policy, heard = door.policy(), [revoked for revoked in self.in_force if door.name in revoked.heard_by]
        state = (policy.locked_down, policy.owner.stale, door.part.replica.position, heard)
        if self._checked.get(door.name) != state:
            with Store(door.home).reading() as gallery:
                people = {person.id: person for person in gallery.people()}
                self.at_doors[door.name] |= gallery.set_aside.signed_people().keys()
            for revoked in () if policy.locked_down or policy.owner.stale else heard:
                assert revoked.what != "lockdown" and revoked.holds_for(people.get(revoked.who)), (door.name, revoked)
        self._checked[door.name] = state

    def heal(self):
        self.events.append("heal")
        for board in self.boards:
            self.mend(board)
        self.converge()
        for door in self.doors:  # an owner from before a door joined, with a broker that has forgotten it too
            holders = Registry.require(self.owner.home).holders
            if not door.part or holders.get(door.name) != self.key_of(door.name) or door.part.membership.removed:
                self.events.append(f"invite {door.name} again")
                if door.name in holders:
                    invitations.remove(self.admin, door.name)
                for revoked in self.in_force:
                    revoked.heard_by.discard(door.name)
                self.at_doors.pop(door.name, None)
                self.join(door)
                self.converge()

    def converge(self):
        for _ in range(6):
            self.settle()
            owner = self.owner.part
            to_hand_back = owner.registry.to_hand_back or any(d.part and d.part.replica.set_aside() for d in self.doors)
            if all(door.has_confirmed("people") for door in owner.doors()) and not to_hand_back:
                return
            self.world.seconds += 11

    def check_the_end(self):
        people, holders = self.people(self.owner), Registry.require(self.owner.home).holders
        for revoked in (revoked for revoked in self.in_force if revoked.heard_by):
            if revoked.what == "lockdown":
                assert all(board.policy().locked_down for board in self.boards), revoked
            elif revoked.what == "door":
                assert revoked.value not in holders.values(), revoked
            else:
                assert revoked.holds_for(people.get(revoked.who)), revoked
        assert all(self.people(door) == people for door in self.doors), "The doors differ"
        members = self.members.union(*self.at_doors.values())
        assert all((who, "erased") in self.ever_revoked for who in members - people.keys()), "A member is lost"
        assert not any(door.part.replica.set_aside() for door in self.doors), "A door keeps someone aside"
        for person in people.values():
            narrowed = {what for what, full in _full_access(person).items() if getattr(person, what) != full}
            unexplained = {what for what in narrowed if (person.id, what) not in self.ever_revoked}
            assert unexplained <= ({"badges"} if "fail_an_upgrade" in self.events else set()), person
            self.edit(person, **_full_access(person))
        self.end_lockdown()
        self.converge()
        people = self.people(self.owner)
        for door in self.doors:
            assert self.people(door) == people, "An admin's word did not hold"
            assert not (door.policy().locked_down or door.sync.faults()), (door.name, door.sync.faults())


WEIGHTS = {
    "enrol": 4,
    "revoke": 14,
    "widen": 6,
    "erase": 2,
    "lock_down": 3,
    "end_lockdown": 3,
    "replace_door": 1,
    "back_up": 2,
    "take_image": 2,
    "restore": 1,
    "restore_on_a_blank_card": 2,
    "put_back_an_image": 3,
    "restore_a_damaged_gallery": 1,
    "fail_an_upgrade": 1,
    "kill": 2,
    "kill_while_sending": 2,
    "cut_off": 3,
    "break_a_disk": 2,
    "wipe_broker": 2,
    "mend": 10,
}


def _badge(person: Person) -> str:
    return str(int(person.id[2:], 16))


def _full_access(person: Person) -> dict:
    return {"suspended": False, "valid_until": None, "groups": frozenset(["staff"]), "badges": (_badge(person),)}


@contextmanager
def running_site(folder: Path):
    """Three people at an owner and two doors, with a backup and a card image."""
    with World().faked() as world:
        site = SiteHistory(folder, world, seed=0)
        site.set_up()
        yield site


def run_history(seed: int) -> Counter:
    """Returns how often each event came. A failure names the seed and the events."""
    with tempfile.TemporaryDirectory(dir=MEMORY if MEMORY.is_dir() else None) as folder, World().faked() as world:
        history = SiteHistory(Path(folder), world, seed)
        logging.disable(logging.ERROR)
        try:
            history.run()
        except Exception as error:
            error.add_note(f"seed {seed}: {', '.join(history.events)}")
            raise
        finally:
            logging.disable(logging.NOTSET)
    return Counter(history.events)
