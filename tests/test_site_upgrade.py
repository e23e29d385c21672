"""A site in the first many-doors format, upgraded in either order. benchmarks/mixed_versions.py runs both releases."""

import json
import shutil
from base64 import b64decode
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from mgface_edge.access.settings import RulesSettings
from mgface_edge.clock import Moment
from mgface_edge.people.person import Person, QrPass
from mgface_edge.people.store import Store
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.messages import Policy
from mgface_edge.replication.protocol1 import join_record, readable_policy, split_record
from mgface_edge.replication.registry import Registry
from support.histories import SiteHistory
from support.people import everyone, synthetic
from support.stepped_site import World

FIXTURE = Path(__file__).parent / "fixtures" / "site-v1"
BEFORE = {"Made-up Member": (), "Made-up Suspended": ("suspended",), "Made-up Leaver": ()}
AFTER = BEFORE | {"Made-up Leaver": ("suspended",)}


@pytest.fixture
def site(tmp_path):
    shutil.copytree(FIXTURE / "owner", tmp_path / "front")
    shutil.copytree(FIXTURE / "back", tmp_path / "back")
    with World().faked() as world:
        world.retained = {
            topic: b64decode(text) for topic, text in json.loads((FIXTURE / "retained.json").read_text()).items()
        }
        site = SiteHistory(tmp_path, world, seed=0)
        site.owner.config = site.owner.config.model_copy(update={"rules": Registry.load(site.owner.home).policy.rules})
        yield site


def refusals(door):
    now = datetime.now(UTC)
    return {one.name: door.policy().check(one, Moment(now, now, True)).refusals for one in Store(door.home).people()}


def test_an_upgraded_door_works_alone_then_follows_its_old_owner_and_then_the_upgraded_one(site):
    back = site.doors[0]
    back.cut_off()
    back.start()
    site.settle()
    assert refusals(back) == BEFORE
    assert back.policy().rules.time_zone == "Europe/Paris"
    back.cut_off(False)
    site.settle()
    assert refusals(back) == AFTER

    site.owner.start()
    site.converge()
    assert (refusals(back), list(site.owner.part.registry.holders)) == (AFTER, ["back"])
    assert everyone(back.home) == everyone(site.owner.home)
    for person in Store(site.owner.home).people():
        site.edit(person, suspended=False)
    site.converge()
    assert refusals(back) == dict.fromkeys(AFTER, ())


def test_an_upgraded_owner_keeps_its_doors_and_their_files_keep_their_keys(site):
    site.owner.start()
    site.converge()
    (listed,) = site.owner.part.doors()
    assert (listed.name, listed.people, listed.needs_upgrade) == ("back", 3, True)
    site.doors[0].start()
    site.converge()
    assert refusals(site.doors[0]) == AFTER
    for old, home, name in (("owner", site.owner.home, Registry.FILE), ("back", site.doors[0].home, Membership.FILE)):
        assert json.loads((FIXTURE / old / name).read_text()).keys() <= json.loads((home / name).read_text()).keys()


@pytest.mark.parametrize(
    "newer",
    [
        {"allow": [{"credentials": ["face+badge"]}]},
        {"limit": [{"groups": ["cleaners"]}]},
        {"yearly_holidays": ["12-25"]},
        {"holiday_calendars": ["FR"]},
    ],
)
def test_an_old_door_is_given_no_rules_rather_than_some_of_them(newer):
    old = json.loads((FIXTURE / "owner" / Registry.FILE).read_text())["policy"]["rules"]
    sent = json.loads(readable_policy(Policy(rules=RulesSettings(**old))).encode())["rules"]
    assert sent.keys() <= old.keys() and RulesSettings(**sent) == RulesSettings(**old)
    assert readable_policy(Policy(lockdown=True, rules=RulesSettings(**old | newer))) == Policy(lockdown=True)


def test_an_old_door_is_given_only_the_fields_it_knows_whole_days_and_no_sunglasses():
    times = datetime(2040, 1, 4, 9), datetime(2040, 1, 8, 12)
    person = Person("p_1", "Made-up", frozenset(), *times, badges=("1",), pin_hash="x", passes=(QrPass("a", "b"),))
    record = synthetic(person, photos=3)
    sent, rest = json.loads(json.dumps(split_record(record, covered={record.samples[1].photo.id})))
    assert (len(sent["portraits"]), join_record(sent, rest)) == (2, record)
    known = "id name groups valid_from valid_until suspended staff_id consent_date consent_reference"
    assert set(sent["person"]) == set(known.split())
    assert set(sent["portraits"][0]["photo"]) == {"digest", "source", "added", "id"}
    days = [date.fromisoformat(sent["person"][key]) for key in ("valid_from", "valid_until")]
    assert days == [date(2040, 1, 5), date(2040, 1, 7)]
