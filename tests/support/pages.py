"""A real daemon with its pages. Only the camera is a fake."""

import re
import socket

import cv2
import httpx
import numpy as np
from playwright.sync_api import expect

from mgface_edge import control
from mgface_edge.admin.accounts import set_account
from mgface_edge.admin.context import Admin, Role
from mgface_edge.audit.entries import Query, find
from mgface_edge.face.align import as_points, similarity
from mgface_edge.face.detector import Detector
from mgface_edge.face.drawn_mask import MaskShape, overlay
from support.broker import free_port
from support.cameras import EMPTY, PiScene, standing
from support.waiting import PATIENCE_SECONDS, wait_for

MARKUP = "<script>alert(1)</script> O'Brien"
ADMIN, PASSWORD = "maria", "correct horse battery"
PHONE, DESKTOP = {"width": 360, "height": 720}, {"width": 1280, "height": 800}
expect.set_options(timeout=1000 * PATIENCE_SECONDS)


def in_a_mask(bundle, picture):
    turn, shift = similarity(Detector(bundle).find_in_photo(picture)[0])
    matrix = np.c_[as_points(np.array([turn, turn * 1j])).T, as_points(np.array(shift + 20 + 20j))]
    cover = cv2.warpAffine(MaskShape().cover(152, 20), matrix, picture.shape[1::-1], flags=cv2.WARP_INVERSE_MAP | 1)
    return overlay(picture, np.array([225, 200, 150]), cover[..., None])


def set_admin(home, name, password=PASSWORD, role=None, doors=None):
    set_account(Admin.local(home), name, password, role and Role(role), doors)


def path_of(route, person_id):
    return re.sub(r"{.*?}", "x", route.path.replace("{person}", person_id).replace("{door}", "front"))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def tab_to(page, control):
    """By the keyboard alone."""
    expect(control).to_be_visible()
    for _ in range(80):
        page.keyboard.press("Tab")
        if control.evaluate("control => control === document.activeElement"):
            return page.keyboard
    raise AssertionError(f"The Tab key never reaches {control}")


def alert(page):
    return page.locator("[role=alert]:visible")


def notice(page):
    return page.locator("#notice")


def fits_the_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def is_listening(port) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class ConsoleRig:
    def __init__(self, cli, broker, portraits, folder):
        self.cli, self.home, self.broker, self.heard = cli, cli.home, broker, broker.listen()
        self.admin = Admin.local(self.home)
        self.camera, self._portraits = PiScene(folder), portraits
        self.screen_port, self.console_port = free_port(), free_port()
        self.screen, self.console = (f"http://127.0.0.1:{port}" for port in (self.screen_port, self.console_port))

    def start(self, screen=False, admin=False, **settings):
        """`settings` are like `door__pulse_seconds=5`."""
        if admin:
            set_admin(self.home, ADMIN, PASSWORD)
        settings |= {"screen__port": self.screen_port, "console__port": self.console_port}
        settings |= {"screen__enabled": True} if screen else {}
        env = {
            f"MGFACE_{key.upper()}": value for key, value in ({"door__unlock_lifetime_seconds": 10} | settings).items()
        }
        self.daemon = self.cli.start("run", "--broker", self.broker.url, env=self.camera.env | env)
        self.daemon.wait_output("Ready")
        wait_for(lambda: "broker_offline" not in self.faults(), "the broker")
        for port in [self.screen_port] * screen + [self.console_port] * admin:
            wait_for(lambda port=port: is_listening(port), "a page's port")

    def faults(self):
        return control.ask(self.home, "status")["faults"]

    def show(self, name=None, **placing):
        self.camera.show(standing(self._portraits[name], **placing) if name else EMPTY)

    def unlocks(self):
        return [message.json for message in self.heard.settle().on("unlock")]

    def actions(self):
        """What admins did in the console."""
        return [one for one in find(self.home, Query(kinds=("admin",))) if one.actor.endswith("(console)")]

    def client(self, name=ADMIN, **options) -> tuple[httpx.Client, str]:
        """Signed in, and the token for its forms."""
        client = httpx.Client(**{"base_url": self.console, "timeout": PATIENCE_SECONDS, "trust_env": False} | options)
        page = client.post("/sign-in", data={"name": name, "password": PASSWORD}, follow_redirects=True)
        return client, re.search(r'name="csrf" value="([^"]+)"', page.text)[1]

    def sign_in(self, page, name=ADMIN):
        """By the keyboard alone."""
        page.goto(self.console)
        self.type_password(page, name)
        expect(page.get_by_role("heading", name="Live decisions")).to_be_visible()

    def type_password(self, page, name=ADMIN):
        expect(page.get_by_label("Name")).to_be_focused()
        page.keyboard.type(name.capitalize())
        page.keyboard.press("Tab")
        page.keyboard.type(PASSWORD)
        page.keyboard.press("Enter")


Site = ConsoleRig
