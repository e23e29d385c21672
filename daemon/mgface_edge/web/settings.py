"""The `[screen]` and `[console]` sections of the config."""

from ipaddress import IPv4Address
from pathlib import Path
from typing import Any, Self

from pydantic import Field, IPvAnyAddress, model_validator

from mgface_edge.section import Section


def _text(default: str, when: str) -> Any:
    return Field(default, min_length=1, max_length=120, pattern=r"^\S", description=when)


class ScreenTexts(Section):
    """The first line of each is the large one."""

    idle: str = _text("Look here to enter", "Nobody is at the door.")
    press_button: str = _text("Press the button\nThen look here", "The same, where a button starts recognition.")
    checking: str = _text("One moment", "A face is being compared.")
    welcome: str = _text("Welcome", "The unlock has gone out.")
    come_again: str = _text("To open again\nStep away, then come back", "Someone who was let in is still there.")
    try_again: str = _text("Please try again\nStep away, then come back", "A lockdown has ended since their refusal.")
    turn_left: str = _text("Turn your head left", "Anti-spoofing asks for more.")
    turn_right: str = _text("Turn your head right", "The same.")
    face_camera: str = _text("Now look at the camera", "The same, after a turn.")
    prompt_unanswered: str = _text("Please try again\nand follow the prompts", "A prompt was not answered.")
    show_badge: str = _text("Show your badge", "A badge is needed, first or as a second factor.")
    show_pass: str = _text("Show your pass", "A QR pass is needed as a second factor.")
    enter_pin: str = _text("Enter your PIN\nThen press #", "A PIN is needed as a second factor.")
    not_accepted: str = _text("Not accepted\nTry again, or ask for help", "An unknown badge or pass, or a wrong PIN.")
    other_credential: str = _text("This door needs more\nUse your badge or PIN", "What was shown is not enough here.")
    come_closer: str = _text("Come closer", "The face is too small.")
    centre: str = _text("Move to the middle", "The face is cut off.")
    hold_still: str = _text("Hold still", "The face is blurred.")
    look_here: str = _text("Look at the camera", "The face is turned away or unclear.")
    uncover_eyes: str = _text("Please uncover your eyes", "Sunglasses or a hand, as well as a mask.")
    lower_mask: str = _text("Please lower your mask", "A masked face is not recognised, or masks are forbidden.")
    put_on_mask: str = _text("Please put on a mask", "Masks are required.")
    not_recognised: str = _text("Not recognised\nTry again, or ask for help", "A stranger, a close call or a spoof.")
    wait: str = _text("Please wait\nTry again shortly, or ask for help", "After too many spoofs.")
    not_allowed: str = _text("No entry\nPlease ask for help", "Recognised, but suspended, expired or not allowed.")
    not_now: str = _text("No entry at this time\nPlease ask for help", "Outside their hours, or on a holiday.")
    not_opened: str = _text("The door did not open\nTry again, or ask for help", "Granted, but the lock failed.")
    observing: str = _text("Testing only\nPlease enter as usual", "Recognised, at a door that only observes.")
    open: str = _text("Door open", "Held open, or opened by an admin.")
    lockdown: str = _text("Door locked\nNo entry for now", "In lockdown.")
    offline: str = _text("Door offline\nPlease ask for help", "The daemon, camera, broker or lock is down.")
    pose_straight: str = _text("Look straight ahead\nTaking your picture", "Enrolment at the camera.")
    pose_side: str = _text("Turn a little to one side\nTaking your picture", "Its second picture.")
    pose_other_side: str = _text("Now to the other side\nTaking your picture", "Its third picture.")
    stand_alone: str = _text("One person at a time", "Two faces are in view.")


class ScreenSettings(Section):
    enabled: bool = Field(False, description="Serve the screen. Any user of this machine can then see the camera.")
    port: int = Field(8480, ge=1024, le=65535, description="Its port, on 127.0.0.1 only.")
    show_names: bool = Field(False, description="Greet people by name, which anyone near the door can read.")
    language: str = Field(
        "en", pattern=r"^[a-zA-Z]{2,3}(-[a-zA-Z0-9]{2,8}){0,3}$", description='The language of its texts, such as "fr".'
    )
    texts: ScreenTexts = ScreenTexts()


class ConsoleSettings(Section):
    address: IPvAnyAddress = Field(
        IPv4Address("127.0.0.1"), description='Where it listens. Any but loopback, such as "0.0.0.0", needs TLS.'
    )
    port: int = Field(8481, ge=1024, le=65535, description="Its port.")
    cert_file: Path | None = Field(None, description="A PEM certificate. The console answers to the names in it.")
    key_file: Path | None = Field(None, description="The certificate's private key, without a passphrase.")
    keep_refused_seconds: int = Field(
        0, ge=0, le=600, description="How long an unrecognised face stays in memory for a shortlist. 0: not at all."
    )

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("give both cert_file and key_file")
        if not self.address.is_loopback and self.cert_file is None:
            raise ValueError(
                f"on {self.address} passwords and faces would cross the network: give cert_file and key_file"
            )
        return self
