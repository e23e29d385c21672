"""Runs a command that must refuse its input, in this process: the fitting commands take seconds to start."""

import pytest

from mgface_edge.cli.main import app
from mgface_edge.errors import UserError


def refusal(*arguments, expect=1):
    """The message. The home is that of `cli`."""
    with pytest.raises(UserError) as raised:
        app(list(map(str, arguments)), standalone_mode=False)
    assert raised.value.exit_code == expect
    return str(raised.value)
