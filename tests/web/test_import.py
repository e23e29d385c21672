"""The Import page, in Chromium on a real daemon."""

import zipfile

import pytest
from playwright.sync_api import expect

from mgface_edge.admin import people
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.store import Store
from support.pages import DESKTOP, MARKUP, PHONE, alert, fits_the_width, notice, press, tab_to
from support.people import EILEEN, GRACE, home_bytes, mirrored, put, save


@pytest.fixture(autouse=True)
def _nobody_afterwards(office):
    yield
    for person in Store(office.home).people():
        people.erase_person(office.admin, person.id)
    (office.home / "roster-mapping.json").unlink(missing_ok=True)


def enrolled(office):
    return {person.name: person for person in Store(office.home).people()}


def group(page, title):
    return page.locator(".group", has=page.locator("summary", has_text=title))


def test_a_folder_is_mapped_previewed_confirmed_and_mended(office, page, portraits, tmp_path):
    folder = tmp_path / "Staff 2027"
    save(portraits[GRACE], folder / "00101_Hopper_Grace.jpg")
    save(mirrored(portraits[GRACE]), folder / "Twin, Gail.jpg")
    (folder / "102.jpg").write_text("not a photo")
    rows = [
        "Employee Number;Name;Department;Status;Austritt;Badge",
        f"101;{GRACE};Admin, Finance & HR;Active;25.06.2098;",
        f"102;{EILEEN};Café;On leave;01.02.2098;",
        "103;Gail Twin;;Active;;",
        f"104;{MARKUP};;Active;;12:3456",
        "105;Lee Left;;Terminated;;",
        "106;Mo Moved;Pharmacy;Active;;",
    ]
    (folder / "hr.csv").write_bytes("\r\n".join(rows).encode("cp1252"))
    earlier = {"Lee Left": "105", "Mo Moved": "106", "Una Unlisted": "107"}
    put(office.home, *(Person(new_person_id(), name, staff_id=number) for name, number in earlier.items()))
    page.set_viewport_size(DESKTOP)
    office.sign_in(page)
    page.goto(f"{office.console}/people/import")
    page.get_by_label("Choose a folder").set_input_files(folder)
    expect(page.locator("#chosen")).to_contain_text("3 photos, 1 spreadsheet")
    assert fits_the_width(page)
    tab_to(page, page.get_by_role("button", name="Upload and preview")).press("Enter")

    expect(alert(page)).to_contain_text("choose its encoding")
    page.get_by_label("Encoding").select_option("windows-1252")
    press(page, "Update the preview")
    expect(alert(page)).to_contain_text('could end someone\'s access, and are not used: "Austritt"')
    expect(page.get_by_role("button", name="Confirm the import")).to_have_count(0)
    assert fits_the_width(page)
    page.get_by_label("Austritt").select_option("Valid until")
    page.get_by_label("The status On leave").select_option("Active")
    page.get_by_label("Suspend everyone").check()
    press(page, "Update the preview")
    expect(group(page, "to add").locator("li")).to_contain_text([GRACE, EILEEN, "Gail Twin", MARKUP])
    expect(group(page, "to change").locator("li")).to_contain_text(["Groups: none → Pharmacy"])
    expect(group(page, "to suspend").locator("li")).to_contain_text(["Lee Left", "Una Unlisted"])
    expect(page.locator("main")).not_to_contain_text("--")
    assert fits_the_width(page) and set(enrolled(office)) == set(earlier)
    assert b"Hopper" not in home_bytes(office.home)

    tab_to(page, page.get_by_role("button", name="Confirm the import")).press("Enter")
    expect(page.get_by_role("heading", name="The import has finished")).to_be_visible()
    assert [name for name, one in sorted(enrolled(office).items()) if one.suspended] == ["Lee Left", "Una Unlisted"]
    assert (enrolled(office)[GRACE].groups, enrolled(office)[MARKUP].badges) == ({"Admin, Finance & HR"}, ("12:3456",))
    unreadable, twin = (page.locator(".failure", has=page.locator("h3", has_text=name)) for name in (EILEEN, "Gail"))
    expect(twin).to_contain_text(f"already enrolled as {GRACE}")
    twin.locator("img").evaluate("image => (image.scrollIntoView(), image.decode())")
    assert fits_the_width(page)
    unreadable.get_by_label("Another photo").set_input_files(portraits[EILEEN])
    unreadable.get_by_role("button", name="Use this photo").click()
    expect(notice(page)).to_contain_text(f"Enrolled {EILEEN}")
    twin.get_by_role("button", name="Yes, this is them").click()
    expect(notice(page)).to_contain_text("Enrolled Gail Twin")
    expect(page.locator(".failure")).to_have_count(0)
    assert (enrolled(office)[EILEEN].groups, str(enrolled(office)[EILEEN].valid_until)) == ({"Café"}, "2098-02-01")
    assert {"person_enrolled", "person_updated", "person_suspended"} <= {one.reason for one in office.actions()}

    press(page, "Done")

    page.goto(f"{office.console}/people/import")
    page.get_by_label("Choose files").set_input_files(folder / "hr.csv")
    press(page, "Upload and preview")
    expect(page.get_by_text("6 people keep their details")).to_be_visible()
    press(page, "Discard")


def test_a_large_zip_on_a_phone_and_a_large_cut_that_needs_a_yes(office, page, portraits, tmp_path):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("export/readme.txt", bytes(5_000_000))
        archive.write(save(portraits[EILEEN], tmp_path / "a.jpg", quality=60), "export/Collins, Eileen.jpg")
    (tmp_path / "hr.csv").write_text(f"name\n{EILEEN}\n")
    put(office.home, *(f"Porter {number}" for number in range(5)))
    page.set_viewport_size(PHONE)
    office.sign_in(page)
    page.goto(f"{office.console}/people/import")
    page.get_by_label("Choose files").set_input_files([tmp_path / "photos.zip", tmp_path / "hr.csv"])
    assert fits_the_width(page)
    press(page, "Upload and preview")
    page.get_by_label("Suspend everyone").check()
    expect(page.get_by_role("button", name="Confirm the import")).to_be_disabled()
    press(page, "Update the preview")
    expect(alert(page)).to_contain_text("leaves out 5 of 5 people")
    assert fits_the_width(page)
    page.locator("#confirm").evaluate("form => form.noValidate = true")
    press(page, "Confirm the import")
    expect(page.get_by_text("If that is right")).to_be_visible()
    assert not any(person.suspended for person in enrolled(office).values())
    page.get_by_label("Yes, suspend all 5").check()
    press(page, "Confirm the import")
    expect(page.locator(".totals dd")).to_have_text(["1", "0", "0", "5", "0"])
    assert fits_the_width(page)
    press(page, "Done")
    page.goto(f"{office.console}/people/import")
    expect(page.get_by_role("link", name="Open it")).to_have_count(0)
