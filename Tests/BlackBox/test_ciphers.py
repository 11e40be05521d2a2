"""ChaCha20 where a processor has no AES instructions."""

import re

import pytest

from harness.messaging import NO_AES, befriend

AES, CHACHA = "TLS_AES_128_GCM_SHA256", "TLS_CHACHA20_POLY1305_SHA256"


@pytest.mark.parametrize("lacking", [[], ["dialler"], ["listener"], ["dialler", "listener"]], ids=str)
def test_chacha20_is_chosen_if_either_end_lacks_aes_and_seals_datagrams_too(lab, lacking):
    settings = {"start": False, "log_level": "debug", "link_timeout": "60s"}
    dialler, listener = lab.daemon("dialler", **settings), lab.daemon("listener", browse="no", **settings)
    for daemon in [listener, dialler]:
        daemon.options = {"env": NO_AES if daemon.name in lacking else {}}
        daemon.start()
    befriend(dialler, listener)
    dialler.send(listener, "by the link")

    listener.host.firewall("meta l4proto tcp drop")
    dialler.send(listener, "by datagrams")

    assert listener.bodies() == [b"by the link", b"by datagrams"]
    for daemon in [dialler, listener]:
        chosen = re.findall(r"(link|datagrams) to .* uses? (\w+)", daemon.process.err)
        assert set(chosen) == {(each, CHACHA if lacking else AES) for each in ["link", "datagrams"]}
    listener.host.firewall()
