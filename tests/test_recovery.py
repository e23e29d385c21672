"""A revocation is never undone: restored owners, card images and bad disks, with the real code stepped by hand."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from mgface_edge.admin import invitations
from mgface_edge.people.person import new_person_id
from mgface_edge.people.revocations import Revocation
from mgface_edge.people.store import Store
from mgface_edge.replication import follower
from mgface_edge.replication.checkpoints import Checkpoint, sign_revocation
from mgface_edge.replication.envelope import Unreadable, new_key, unseal, verify
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.messages import Version
from mgface_edge.replication.registry import Registry
from support.histories import run_history, running_site
from support.people import put, synthetic
from support.stepped_site import SteppedBoard


@pytest.fixture
def site(tmp_path):
    with running_site(tmp_path) as site:
        yield site


def people(site):
    return sorted(site.people(site.owner).values(), key=lambda person: person.name)


def put_back_the_image(site):
    site.owner.kill()
    shutil.rmtree(site.owner.home)
    shutil.copytree(site.images[0][0], site.owner.home)


def restore_on_a_blank_card(site):
    site.owner.kill()
    shutil.rmtree(site.owner.home)
    site.restore()


@pytest.mark.parametrize("seed", range(10))
def test_no_random_history_undoes_a_revocation_or_loses_a_member(seed):
    assert run_history(seed)["heal"] == 1


@pytest.mark.parametrize("roll_back", [put_back_the_image, restore_on_a_blank_card])
def test_doors_hand_back_what_a_rolled_back_owner_lost_but_not_what_an_admin_lifted(site, roll_back):
    suspended, erased, resumed = people(site)
    site.edit(suspended, suspended=True, badges=())
    site.edit(resumed, suspended=True)
    site.settle()
    site.edit(resumed, suspended=False)
    with Store(site.owner.home).writing() as gallery:
        gallery.erase(erased.id)
    site.lock_down()
    site.settle()

    roll_back(site)
    site.world.wipe_broker()
    site.owner.start()
    assert site.owner.part.is_recovering  # so its own door does not open yet
    site.converge()
    assert people(site) == [replace(suspended, suspended=True, badges=()), resumed]
    assert [board.policy().locked_down for board in site.boards] == [True] * 3
    site.end_lockdown()
    site.edit(suspended, suspended=False)
    site.converge()
    assert not any(door.policy().locked_down or site.people(door)[suspended.id].suspended for door in site.doors)


@pytest.mark.parametrize("roll_back", [put_back_the_image, restore_on_a_blank_card])
def test_a_door_hands_back_later_people_and_edits_whenever_it_returns(site, roll_back):
    moved = people(site)[0]
    site.edit(moved, groups=frozenset(["pharmacy"]))
    put(site.owner.home, *(newcomers := [synthetic(f"Made-up Newcomer {number}") for number in range(3)]))
    kept, erased, enrolled_again = (record.person for record in newcomers)
    site.edit(enrolled_again, suspended=True)
    site.settle()
    late, other = site.doors
    late.cut_off()
    site.edit(kept, suspended=True)
    with Store(site.owner.home).writing() as gallery:
        gallery.erase(erased.id)
    site.settle()
    other.cut_off()

    roll_back(site)
    site.world.wipe_broker()
    put(site.owner.home, twin := replace(newcomers[2], person=replace(enrolled_again, id=new_person_id())))
    site.owner.start()
    for door in (late, other):
        site.converge()
        door.cut_off(False)
    site.converge()
    now = site.people(site.owner)
    assert (now[moved.id].groups, now[kept.id].suspended, now[twin.person.id].suspended) == ({"pharmacy"}, True, True)
    assert not {erased.id, enrolled_again.id} & now.keys()
    for door in site.doors:
        with Store(door.home).reading() as gallery:
            assert site.people(door) == now and not gallery.set_aside
            assert gallery.record(kept).samples[0].crop == newcomers[0].samples[0].crop


def test_what_a_door_hands_back_does_not_override_a_newer_revocation(site):
    person = people(site)[0]
    for groups in (["staff", "pharmacy"], ["pharmacy"]):
        site.edit(person, groups=frozenset(groups))
    site.settle()
    restore_on_a_blank_card(site)
    site.edit(person, groups=frozenset())
    site.owner.start()
    site.converge()
    assert not any(site.people(board)[person.id].groups for board in site.boards)
    assert not any(door.part.replica.set_aside() for door in site.doors)


def test_a_door_can_hand_back_only_what_the_owner_signed(site):
    site.enrol()
    site.settle()
    before, (liar, honest) = people(site), site.doors
    with Store(liar.home).writing(for_owner=True) as gallery:
        for person in before:
            gallery.update(person.id, groups=frozenset(["pharmacy", "staff"]))
    honest.cut_off()
    restore_on_a_blank_card(site)
    site.owner.start()
    site.converge()
    assert [person.groups for person in people(site)] == [{"staff"}] * 3


@pytest.mark.parametrize("broker_forgets", [False, True])
def test_an_image_that_makes_as_many_changes_as_it_lost_is_noticed(site, broker_forgets):
    first, second, _ = people(site)
    site.edit(first, name="Made-up Other Name")
    site.settle()
    put_back_the_image(site)
    if broker_forgets:
        site.world.wipe_broker()
    site.edit(second, suspended=True)
    site.owner.start()
    site.owner.step()
    assert not any(door.has_confirmed("people") for door in site.owner.part.doors())
    site.converge()
    assert [site.people(door)[second.id].suspended for door in site.doors] == [True, True]


@pytest.mark.parametrize("witness", ["broker", "door"])
@pytest.mark.parametrize("roll_back", [put_back_the_image, restore_on_a_blank_card])
def test_a_rolled_back_owner_sends_nothing_to_a_door_that_it_had_removed(site, roll_back, witness):
    back, stolen = site.doors
    stolen.cut_off()
    invitations.remove(site.admin, stolen.name)
    site.settle()
    roll_back(site)
    site.world.wipe_broker() if witness == "door" else back.cut_off()
    site.enrol()
    site.owner.start()
    sent, send = [], site.owner.channel.send
    site.owner.channel.send = lambda topic, payload, **options: (
        sent.append((topic, payload)),
        send(topic, payload, **options),
    )
    site.converge()

    own = Membership.load(stolen.home)
    grants = [verify(own.owner_key, *message) for message in sent if message[0].endswith("pass/side")]
    assert grants and all(b'"sealed_keys":""' in grant for grant in grants)
    pages = [(topic, verify(own.owner_key, topic, payload)) for topic, payload in sent if payload and "/page/" in topic]
    assert pages
    for page in pages:
        with pytest.raises(Unreadable):
            unseal(own.site_keys, *page)


@pytest.mark.parametrize("broker_forgets", [False, True])
def test_a_door_that_joined_after_the_backup_is_taken_back_or_else_admits_nobody(site, broker_forgets):
    site.replace_door()
    site.boards.append(new := SteppedBoard(site.world, site.folder / "new"))
    site.join(new)
    site.settle()
    restore_on_a_blank_card(site)
    if broker_forgets:
        site.world.wipe_broker()
    site.edit(person := people(site)[0], suspended=True)
    site.owner.start()
    site.converge()
    site.world.seconds += follower.BEHIND_SECONDS + 1
    site.settle()
    later = [site.doors[1], new]
    if broker_forgets:
        assert [door.sync.faults() for door in later] == [["door_removed"], ["roster_stale"]]
    else:
        assert [(site.people(door)[person.id].suspended, door.sync.faults()) for door in later] == [(True, [])] * 2


def test_a_doors_own_word_revokes_nobody_and_begins_no_epoch(site, monkeypatch):
    person, (liar, honest) = people(site)[0], site.doors
    made_up = sign_revocation(new_key(), entry := Revocation.new(person.id, "suspended"))
    with Store(liar.home).writing(for_owner=True) as gallery:
        gallery.learn([entry], {entry.id: made_up.signature})
    restore_on_a_blank_card(site)
    site.owner.start()
    site.converge()
    assert not Registry.load(site.owner.home).to_hand_back
    assert not site.people(site.owner)[person.id].suspended

    epoch, ahead = site.owner.part.registry.epoch, Version(2**40, 10**6, 10**6)
    true_version = follower.Follower._version.fget
    lie = property(lambda self: ahead if self is liar.part else true_version(self))
    monkeypatch.setattr(follower.Follower, "_version", lie)
    site.converge()
    assert [door.has_confirmed("people") for door in site.owner.part.doors()] == [False, True]
    forged = Checkpoint(version=ahead, stamp="0").signed(new_key())
    liar.part.replica.position = liar.part.replica.position.replace(checkpoint=forged)
    liar.part.reporter.report_soon()
    site.settle()
    assert site.owner.part.registry.epoch == epoch
    assert site.people(honest) == site.people(site.owner)


@pytest.mark.parametrize("content", [b"", b"not a database" * 500, None])
def test_a_ruined_gallery_empties_no_door_and_a_lockdown_still_reaches_them(site, content):
    before, path = site.people(site.owner), site.owner.home / "gallery.db"
    if content is None:
        path.unlink()
        with Store(site.owner.home).writing():
            pass
    else:
        path.write_bytes(content)
    site.owner.start()
    site.converge()
    assert site.owner.sync.faults() == ["sync_failed"]
    assert all(site.people(door) == before and not door.policy().owner.stale for door in site.doors)
    site.lock_down()
    site.settle()
    assert all(door.policy().locked_down for door in site.doors)
    assert all(door.has_confirmed("mode") for door in site.owner.part.doors())


def test_one_damaged_record_stops_only_that_person(site):
    damaged, leaver, member = people(site)
    site.edit(damaged, suspended=True)
    site.edit(leaver, suspended=True)
    with closing(sqlite3.connect(site.owner.home / "gallery.db")) as db, db:
        db.execute("UPDATE people SET record = zeroblob(99) WHERE id = ?", (damaged.id,))
    site.converge()
    for door in site.doors:
        held = site.people(door)
        assert [held[person.id].suspended for person in (damaged, leaver, member)] == [True, True, False]
        assert door.sync.faults() == []


@pytest.mark.parametrize("fault", ["full", "read_only"])
def test_a_lockdown_holds_at_every_door_when_no_disk_takes_it(site, fault):
    site.world.bad_disks = dict.fromkeys((board.home for board in site.boards), fault)
    site.lock_down()
    site.settle()
    assert all(door.has_confirmed("mode") for door in site.owner.part.doors())
    assert [board.policy().locked_down for board in site.boards] == [True] * 3

    back = site.doors[0]
    back.cut_off()
    back.start()
    assert back.policy().locked_down if fault == "full" else back.policy().owner.stale
    site.owner.start()
    site.settle()
    assert site.owner.policy().locked_down and site.doors[1].policy().locked_down


def test_a_door_stays_locked_down_under_an_owner_that_has_not_yet_heard_of_that_lockdown(site):
    site.lock_down()
    site.settle()
    for door in site.doors:
        door.cut_off()
    restore_on_a_blank_card(site)
    site.world.wipe_broker()
    site.owner.start()
    site.converge()
    site.owner.kill()
    (back := site.doors[0]).cut_off(False)
    site.settle()
    assert back.part.membership.head.policy.lockdown is False
    assert back.policy().locked_down


def test_the_owners_health_says_when_a_door_is_offline(site):
    site.doors[0].cut_off()
    for _ in range(3):
        site.world.seconds += 10
        site.settle()
    assert site.owner.sync.faults() == ["door_offline"]
    site.doors[0].cut_off(False)
    site.converge()
    assert site.owner.sync.faults() == []
