"""One list of people at several doors, on real mosquitto: outages, replays, removal and the shared log."""

import random
import shutil
import time
from base64 import b64encode
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mgface_edge.access.lockdown import save_lockdown
from mgface_edge.admin import credentials, doors, invitations
from mgface_edge.audit.entries import Entry, Query, append, find, log_path
from mgface_edge.audit.merging import Mark, excerpt, merge
from mgface_edge.clock import Moment
from mgface_edge.errors import UsageError, UserError
from mgface_edge.people.backup import back_up
from mgface_edge.people.directory import Directory
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.restore import restore
from mgface_edge.people.store import Store
from mgface_edge.replication import door_status, follower, joining, reporter
from mgface_edge.replication.envelope import Unreadable, new_key, seal, sign, unseal, verify
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.messages import PAGE_REVISIONS, PROTOCOL, Page, PageEntry, Version, topic_of
from mgface_edge.replication.pages import read_page
from mgface_edge.replication.registry import Registry
from mgface_edge.replication.replica import Replica
from mgface_edge.replication.token import Token
from support.people import everyone, home_bytes, put, stored_pieces, synthetic
from support.site import Site, Tap
from support.waiting import wait_for


@pytest.fixture
def site(broker, tmp_path, monkeypatch):
    """With the owner running, and with shorter waits."""
    for module, name in ((reporter, "REPORT"), (follower, "REPORT"), (door_status, "STUCK"), (follower, "QUIET")):
        monkeypatch.setattr(module, f"{name}_SECONDS", 0.4)
    site = Site(tmp_path, broker)
    site.owner.start()
    yield site
    site.close()


def enrol(site, *people) -> list[Person]:
    return [record.person for record in put(site.owner.home, *people)]


def crowd(count):
    return [f"Made-up Person {number}" for number in range(count)]


def suspend(site, person, suspended=True):
    with Store(site.owner.home).writing() as gallery:
        gallery.update(person.id, suspended=suspended)


def erase(site, person):
    with Store(site.owner.home).writing() as gallery:
        gallery.erase(person.id)


def needs_scrub(home):
    with Store(home).reading() as gallery:
        return gallery.needs_scrub


def opened_pages(door, messages) -> bytes:
    own = Membership.load(door.home)
    return b"".join(unseal(own.site_keys, topic, verify(own.owner_key, topic, body)) for topic, body in messages)


def test_a_single_door_opens_no_connection_and_adds_no_file(site):
    site.owner.stop()
    site.owner.sections = {"mqtt": {"broker": site.broker.url}}
    connections = site.broker.log_path.read_text().count("New client")
    (person,) = enrol(site, "Made-up Person")
    assert site.owner.start().admits(person) == "granted"
    site.owner.stop()
    assert site.broker.log_path.read_text().count("New client") == connections
    assert sorted(path.name for path in site.owner.home.iterdir()) == ["gallery.db", "gallery.key"]


def test_the_broker_learns_nothing_and_keeps_nothing_of_an_erased_person(site):
    tap = Tap(site.broker)
    gone, *_ = enrol(site, "Zebedee Made-up", *crowd(40))
    template = everyone(site.owner.home)[gone.id].samples[0].templates["synthetic"]
    back = site.add("back")
    back.wait_answer(gone, "granted")
    assert everyone(back.home) == everyone(site.owner.home)
    assert b"Zebedee" in opened_pages(back, Tap(site.broker).heard("page"))
    pieces = stored_pieces(back.home, gone.id)

    erase(site, gone)
    back.wait_answer(gone, "unknown")
    wait_for(lambda: b"Zebedee" not in opened_pages(back, Tap(site.broker).heard("page")), "the page to be rewritten")
    wait_for(lambda: not needs_scrub(back.home), "the door's file to be rewritten")
    back.stop()
    on_disk = home_bytes(back.home)
    assert not any(piece in on_disk for piece in pieces)
    traffic = b"".join(topic.encode() + payload for topic, payload in tap.heard())
    assert not [
        text for text in (b"Zebedee", gone.id.encode(), template[:16], b64encode(template)[:16]) if text in traffic
    ]


def test_replayed_and_forged_messages_undo_nothing_even_at_a_door_that_restarts(site):
    tap = Tap(site.broker)
    suspended, erased, stays = enrol(site, *crowd(3))
    back = site.add("back")
    back.wait_answer(stays, "granted")
    suspend(site, suspended)
    erase(site, erased)
    back.wait_answer(erased, "unknown")
    save_lockdown(site.owner.home, True)
    back.wait_answer(stays, "lockdown")
    site.owner.stop()
    back.stop()

    # Another door has the site's key, but not the owner's.
    own, intruder = Membership.load(back.home), synthetic("Made-up Intruder")
    change = PageEntry(revision=6, person_id=intruder.person.id, record=intruder.to_json())
    topic, page = topic_of(own.owner_key, "page", 0), Page(epoch=1, since=0, through=6, changes=(change,))
    sealed = seal(own.site_keys[-1], topic, page.encode())
    forged = [(topic, sign(new_key(), topic, sealed)), (topic, sealed), (topic, b"{}")]
    tap.replay(reversed(recorded := tap.heard()), retain=True)
    reports = len(tap.heard("report"))
    back.start()
    wait_for(lambda: len(tap.heard("report")) > reports, "the door to connect")
    for message in random.Random(1).sample(recorded, len(recorded)) + forged:
        tap.replay([message])
        time.sleep(0.01)  # a door reads only the newest message of a topic
    back.stop()
    assert everyone(back.home) == everyone(site.owner.home)
    assert back.admits(stays) == "lockdown"

    # The broker now retains the oldest of everything, and the owner puts that right.
    save_lockdown(site.owner.home, False)
    site.owner.start()
    side = site.add("side")
    side.wait_answer(suspended, "suspended")
    assert everyone(side.home) == everyone(site.owner.home)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 4)), min_size=10, max_size=50), st.randoms())
def test_pages_in_any_order_never_take_a_person_back_and_end_at_the_owners_people(tmp_path_factory, steps, rng):
    owner, door = (Store(tmp_path_factory.mktemp("home")) for _ in range(2))
    people, pages = {}, []
    with owner.writing():
        pass
    for slot, action in steps:
        with owner.writing() as gallery:
            if slot not in people:
                people[slot] = synthetic(f"Made-up {slot}")
                gallery.put(people[slot])
            elif action:
                gallery.update(people[slot].person.id, suspended=action > 2)
            else:
                gallery.erase(people.pop(slot).person.id)
        with owner.reading() as gallery:
            newest = [read_page(gallery, 1, number, KEY)[0] for number in range(-(-gallery.revision // PAGE_REVISIONS))]
        pages += newest
    replica, goal, versions = Replica(door, "owner"), Version(1, 0, gallery.revision), {}
    for page in rng.sample(pages, min(len(pages), 20)) + newest + rng.sample(pages, 3):
        replica.advance(goal, PROTOCOL, [page])
        now = {key: record.version for key, record in everyone(door.home).items()}
        assert all(version >= versions.get(key, 0) for key, version in now.items())
        versions = dict.fromkeys(versions, float("inf")) | now
    assert everyone(door.home) == everyone(owner.home)
    assert replica.position.complete


def test_a_door_works_alone_and_catches_up_from_a_broker_that_lost_everything(site):
    first, *_ = enrol(site, *crowd(40))
    back = site.add("back")
    back.wait_answer(first, "granted")
    site.owner.stop()
    site.broker.stop()
    back.stop()
    assert back.start().admits(first) == "granted"

    back.stop()
    suspend(site, first)
    later = enrol(site, *crowd(300))
    site.broker.start()
    doors.tell_doors(site.owner.admin)
    back.start().wait_answer(later[-1], "granted")
    assert back.admits(first) == "suspended"
    assert everyone(back.home) == everyone(site.owner.home)


def test_a_page_that_someone_cleared_is_sent_again(site):
    *_, last = enrol(site, *crowd(40))
    site.add("back").wait_answer(last, "granted")
    tap = Tap(site.broker)
    tap.replay([(topic, b"") for topic, _ in tap.heard("page/1")], retain=True)
    side = site.add("side")
    side.wait_answer(last, "granted")
    assert everyone(side.home) == everyone(site.owner.home)


def test_a_removed_door_drops_its_people_and_cannot_read_what_follows(site):
    (person,) = enrol(site, "Made-up Person")
    back, side = site.add("back"), site.add("side")
    back.wait_answer(person, "granted")
    back.stop()
    old = Membership.load(back.home)
    invitations.remove(site.owner.admin, "back")
    (newcomer,) = enrol(site, "Made-up Newcomer")
    side.wait_answer(newcomer, "granted")

    for topic, payload in Tap(site.broker).heard("page/0") + Tap(site.broker).heard("head"):
        with pytest.raises(Unreadable):
            unseal(old.site_keys, topic, verify(old.owner_key, topic, payload))
    back.start().wait_answer(person, "unknown")
    assert back.sync.faults() == ["door_removed"]
    assert [door.name for door in site.listed()] == ["side"]
    back.stop()
    site.add("back").wait_answer(newcomer, "granted")


def test_of_two_doors_that_slip_in_on_one_token_only_one_gets_the_people(site, monkeypatch):
    monkeypatch.setattr(joining, "PATIENCE_SECONDS", 0.3)
    (person,) = enrol(site, "Made-up Person")
    site.owner.stop()
    token = site.invite("back")
    first = site.add("one", token)
    first.stop()
    site.broker.stop()
    site.broker.start()
    second = site.add("two", token)
    site.owner.start()
    second.wait_answer(person, "granted")
    first.start()
    wait_for(lambda: first.sync.faults() == ["door_removed"], "the first to be refused")
    assert everyone(first.home) == {}


def test_the_owner_refuses_an_expired_token_whatever_the_door_believes(site):
    token = invitations.invite(site.owner.admin, "back", site.broker.url, 1e-9, "front")
    with pytest.raises(UserError, match="expired"):
        site.add("back", token.replace(expires=2**40))
    assert site.listed() == []


def test_a_join_that_the_owner_refuses_leaves_the_door_as_it_was(site, monkeypatch):
    monkeypatch.setattr(joining, "_check_unused", lambda *_: None)
    monkeypatch.setattr(joining, "PATIENCE_SECONDS", 60)
    back = site.add("back")
    back.stop()
    before, withdrawn = Membership.load(back.home), site.invite("side")
    site.invite("side")
    for name in ("side", "back"):
        with pytest.raises(UserError, match="refused"):
            site.add(name, withdrawn)
    assert [Membership.load(site.folder / name) for name in ("side", "back")] == [None, before]


@pytest.mark.parametrize("limit", ["max_packet_size", "message_size_limit"])
def test_a_door_that_waits_in_vain_for_a_change_admits_nobody_and_the_owner_says_why(site, limit, monkeypatch, caplog):
    monkeypatch.setattr(follower, "BEHIND_SECONDS", 0.5)
    roomy = site.broker.config_path.read_text()

    def restart_broker(config):
        site.broker.stop()
        site.broker.config_path.write_text(config)
        site.broker.start()

    restart_broker(f"{roomy}{limit} 100000\n")
    (leaver,) = enrol(site, "Made-up Leaver")
    back = site.add("back")
    back.wait_answer(leaver, "granted")
    with Store(site.owner.home).writing() as gallery:
        gallery.put(replace(big := synthetic("Made-up Big"), samples=(replace(big.samples[0], crop=bytes(10**5)),)))
        gallery.erase(leaver.id)
    back.wait_answer(leaver, "roster_stale")
    wait_for(lambda: site.owner.sync.faults() == ["sync_failed"], "the owner's fault")
    assert "KB" in caplog.text and limit in caplog.text
    back.stop()
    monkeypatch.setattr(follower, "BEHIND_SECONDS", 3600)
    assert back.start().admits(leaver) == "roster_stale"
    restart_broker(roomy)
    back.wait_answer(big.person, "granted")
    assert back.admits(leaver) == "unknown"


def test_large_people_pass_a_broker_with_a_limit_and_no_part_keeps_an_erased_one(site):
    site.broker.stop()
    site.broker.config_path.write_text(f"{site.broker.config_path.read_text()}max_packet_size 524288\n")
    site.broker.start()
    records = [synthetic(name, photos=6) for name in (*crowd(15), "Zebedee Made-up")]
    *rest, last = enrol(
        site,
        *(replace(one, samples=tuple(replace(each, crop=bytes(15_000)) for each in one.samples)) for one in records),
    )
    back = site.add("back")
    back.wait_answer(last, "granted")
    assert everyone(back.home) == everyone(site.owner.home)
    assert len(Tap(site.broker).heard("page/0")) > 3
    for person in (*rest[1:], last):
        erase(site, person)
    back.wait_answer(last, "unknown")
    wait_for(lambda: len(Tap(site.broker).heard("page/0")) == 1, "the other parts to be cleared")
    assert b"Zebedee" not in opened_pages(back, Tap(site.broker).heard("page"))


def test_badges_pins_passes_and_times_reach_a_door_and_so_do_their_revocations(site):
    (person,) = enrol(site, Person(new_person_id(), "Made-up Person", valid_until=datetime(2040, 1, 4, 17, 30)))
    admin, back, directory = site.owner.admin, site.add("back"), Directory()
    credentials.add_badge(admin, person.id, "12:3456")
    credentials.set_pin(admin, person.id, "804715")
    issued = credentials.make_pass(admin, person.id, doors=["back"], one_use=True)

    def holders():
        site.wait_settled()
        with Store(back.home).reading() as gallery:
            directory.catch_up(gallery)
        return (
            directory.person_by_badge("12:3456"),
            directory.people_with_pin("804715"),
            directory.person_by_pass(issued.code),
        )

    assert holders() == (issued.person, [issued.person], (issued.person, issued.person.passes[0]))
    credentials.revoke_badge(admin, person.id, "12:3456")
    credentials.set_pin(admin, person.id, None)
    credentials.withdraw_pass(admin, person.id, issued.person.passes[0].id)
    assert holders() == (None, [], None)
    assert directory.person(person.id) == person


def test_the_owners_time_zone_mask_policy_and_observing_are_in_force_at_a_door(site):
    rules = {"time_zone": "Etc/GMT+12", "mask": "required", "observe_only": True}
    site.owner.sections = {"rules": rules}
    site.owner.load_config()
    (visitor,) = enrol(site, Person(new_person_id(), "Made-up Visitor", valid_until=date(2040, 1, 4)))
    back = site.add("back")
    back.wait_answer(visitor, "mask_required")
    assert back.policy().rules.model_dump(include=set(rules)) == rules
    last_evening = datetime(2040, 1, 5, 11, 30, tzinfo=UTC)
    assert back.answer(visitor, Moment(last_evening, last_evening, True), True) == "observe_only"


def test_a_joined_door_is_restored_without_its_people_and_takes_them_from_the_owner(site, tmp_path):
    stays, leaver = enrol(site, *crowd(2))
    back = site.add("back")
    back.wait_answer(leaver, "granted")
    back.stop()
    back_up(back.home, tmp_path / "b", "a long passphrase")
    erase(site, leaver)
    shutil.rmtree(back.home)
    assert "joined.json" in restore(back.home, tmp_path / "b", "a long passphrase").files.added
    assert everyone(back.home) == {}
    back.start().wait_answer(stays, "granted")
    back.wait_answer(leaver, "unknown")


def test_groups_decide_which_door_admits_whom_and_a_door_can_only_narrow_that(site):
    nurse, chemist = enrol(
        site, *(Person(new_person_id(), group, frozenset([group])) for group in ("nurse", "chemist"))
    )
    allow = [{"groups": ["nurse"], "doors": ["front", "ward"]}, {"groups": ["chemist"], "doors": ["ward", "pharmacy"]}]
    ward = site.add("ward", rules={"allow": [{"groups": ["chemist"]}]})
    nodes = [site.owner, ward, site.add("pharmacy"), site.add("cellar")]
    site.owner.sections = {"rules": {"allow": allow}}
    site.owner.load_config()
    for door in nodes[2:]:
        door.wait_answer(nurse, "group_not_allowed")
    site.wait_settled()
    admitted = [[person.name for person in (nurse, chemist) if door.admits(person) == "granted"] for door in nodes]
    assert admitted == [["nurse"], ["chemist"], ["chemist"], []]


def test_a_copy_past_the_sites_limit_admits_nobody_until_the_owner_answers_anew(site, monkeypatch):
    site.owner.sections = {"sync": {"max_stale_hours": 1}}
    site.owner.load_config()
    (person,) = enrol(site, "Made-up Person")
    tap, back = Tap(site.broker), site.add("back")
    back.wait_answer(person, "granted")
    site.owner.stop()
    back.stop()
    assert back.start().admits(person) == "granted"

    true_clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: true_clock() + 3700)
    tap.replay(tap.heard())
    reports = len(tap.heard("report"))
    wait_for(lambda: len(tap.heard("report")) > reports + 1, "the door to go round twice")
    assert (back.admits(person), back.sync.faults()) == ("roster_stale", ["roster_stale"])
    site.owner.start()
    back.wait_answer(person, "granted")


def test_doors_follow_an_owner_that_was_rolled_back_but_the_erased_stay_erased(site, tmp_path):
    stays, erased = enrol(site, *crowd(2))
    back = site.add("back")
    site.owner.stop()
    image = shutil.copytree(site.owner.home, tmp_path / "image")
    site.owner.start()
    *_, lost = enrol(site, *crowd(20))
    erase(site, erased)
    back.wait_answer(erased, "unknown")

    site.owner.stop()
    shutil.copytree(image, site.owner.home, dirs_exist_ok=True)
    suspend(site, stays)
    site.owner.start()
    back.wait_answer(stays, "suspended")
    assert (back.admits(lost), back.admits(erased)) == ("unknown", "unknown")
    assert Registry.load(site.owner.home).epoch > 1
    wait_for(lambda: len(Tap(site.broker).heard("page")) == 1, "the old pages to be cleared")


def test_a_door_that_cannot_store_changes_admits_nobody(site):
    (person,) = enrol(site, "Made-up Person")
    back = site.add("back")
    back.wait_answer(person, "granted")
    (back.home / "gallery.key").rename(back.home / "away")
    suspend(site, person)
    wait_for(lambda: back.sync.faults() == ["sync_failed", "roster_stale"], "the fault")
    assert back.answer(person, None) == "roster_stale"
    (back.home / "away").rename(back.home / "gallery.key")
    back.wait_answer(person, "suspended")


def test_a_door_that_has_lost_its_membership_does_not_admit_the_people_on_its_own(site):
    (person,) = enrol(site, "Made-up Person")
    back = site.add("back")
    back.wait_answer(person, "granted")
    back.stop()
    (back.home / "joined.json").write_text("{")
    with pytest.raises(UserError, match="damaged"):
        back.start()
    (back.home / "joined.json").unlink()
    with pytest.raises(UserError, match="copy"):
        back.start()


def test_a_door_admits_nobody_while_the_owner_has_a_rule_that_it_does_not_know(site):
    (person,) = enrol(site, "Made-up Person")
    back = site.add("back")
    back.wait_answer(person, "granted")
    site.owner.stop()
    registry = Registry.load(site.owner.home)
    topic = topic_of(registry.owner_key, "head")
    newer = seal(registry.site_keys[-1], topic, b'{"order": [1, 99, 1], "policy": {"rules": {"curfew": true}}}')
    tap, message = Tap(site.broker), (topic, sign(registry.signing_key, topic, newer))
    # A door reads only the last message on a topic, and the owner's parting one may still be on its way.
    wait_for(lambda: tap.replay([message]) or back.admits(person) == "roster_stale", "roster_stale")
    assert back.sync.faults() == ["sync_failed", "roster_stale"]


def test_the_owners_log_has_each_entry_of_a_door_once_through_outages(site):
    back, tap, written = site.add("back"), Tap(site.broker), []

    def write(count):
        new = [f"p_{number:012}" for number in range(len(written), len(written) + count)]
        append(back.home, [Entry("decision", "granted", door="front", person_id=each) for each in new])
        written.extend(new)

    def merged():
        return [entry.person_id for entry in find(site.owner.home, Query(doors=("back",), kinds=("decision",)))]

    write(3)
    wait_for(lambda: merged() == written, "the first entries")
    old_reports = tap.heard("report")
    site.broker.stop()
    write(1200)
    back.stop()
    site.broker.start()
    back.start()
    Tap(site.broker).replay(old_reports)
    wait_for(lambda: merged() == written, "the entries of the outage")
    back.stop()
    log_path(back.home).unlink()
    write(2)
    back.start()
    wait_for(lambda: merged() == written, "the entries of a new log")


def test_an_excerpt_that_would_leave_a_gap_is_not_merged(tmp_path):
    door, owner = tmp_path / "door", tmp_path / "owner"
    append(door, [Entry("alarm", str(number)) for number in range(4)])
    start = excerpt(door, None).after
    assert merge(owner, "back", excerpt(door, replace(start, number=2))) == start
    for _ in range(2):
        assert merge(owner, "back", excerpt(door, start)) == Mark(start.log_id, 4)
    assert [entry.reason for entry in find(owner, Query())] == ["0", "1", "2", "3"]


KEY = "ab" * 32
TOKEN = Token(door="a", broker="mqtt://b", owner_key=KEY, owner_public_key=KEY, secret=KEY, floor=Version(), expires=1)


@given(st.integers(0, 400), st.integers(0, 30), st.text(max_size=5))
def test_a_token_that_was_miscopied_is_refused_or_is_the_same(start, length, typed):
    text = TOKEN.to_text()
    assert Token.from_text(f" {text[:start]}\r\n{text[start:]}\n") == TOKEN
    try:
        assert Token.from_text(text[:start] + typed + text[start + length :]) == TOKEN
    except UsageError as error:
        assert "not a whole token" in str(error)
