"""A program that sends one message, given as JSON on stdin. On failure it prints why, without the URL's secrets."""

import json
import sys

import apprise


def main() -> int:
    message = json.load(sys.stdin)
    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="mgface-edge", app_desc="mgface-edge"))
    if not sender.add(message.pop("url")):
        print("Apprise does not understand its URL")
        return 1
    if not sender.notify(**message, body_format=apprise.NotifyFormat.TEXT):
        print("It can't be reached, or it refused the message")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
