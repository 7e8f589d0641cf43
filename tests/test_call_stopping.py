"""A call can be interrupted, and gives back its address space however it ends."""

import gc
import signal
import threading

import pytest
import unicorn

import mirlab
from mirlab import CallError
from mirlab.running.emulator.process import Process
from mirlab.runtime.cancel import CancelledError, CancelToken

FOREVER = 1 << 62


@pytest.fixture(scope="module")
def poke():
    code = "int poke(volatile char *p, int at) { while (!*p); return p[at] = 7; }"
    return mirlab.trace(code=code, target="x86_64")["poke"]


@pytest.fixture
def engines(monkeypatch):
    """Those that have run and are not freed. The cycle collector is off, so it cannot be what frees them."""
    alive, start, release = set(), unicorn.Uc.emu_start, unicorn.Uc.release_handle

    def recorded(engine, *arguments, **options):
        alive.add(engine._uch.value)
        start(engine, *arguments, **options)

    def released(handle):
        alive.discard(handle.value)
        release(handle)

    monkeypatch.setattr(unicorn.Uc, "release_handle", released)
    monkeypatch.setattr(unicorn.Uc, "emu_start", recorded)
    gc.disable()
    yield alive
    gc.enable()


@pytest.fixture
def interrupt():
    """A shell starts a background job with SIGINT ignored, and Python then leaves it so."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, handler)


def before(monkeypatch, method, action):
    original = getattr(Process, method)

    def preceded(*arguments):
        action()
        return original(*arguments)

    monkeypatch.setattr(Process, method, preceded)


def test_an_interrupt_stops_an_endless_call(poke, engines, interrupt, monkeypatch):
    before(monkeypatch, "_emulate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        poke.call(bytearray(1), 0, limit=FOREVER)
    assert not engines


def test_an_interrupt_in_a_callback_is_not_lost(poke, interrupt, monkeypatch):
    before(monkeypatch, "_on_access", interrupt)
    with pytest.raises(KeyboardInterrupt):
        poke.call(buffer := bytearray([1]), 0)
    assert buffer == b"\1"


def test_a_token_stops_an_endless_call(poke, engines):
    token = CancelToken(when=lambda: bool(engines))
    with pytest.raises(CancelledError):
        token.run(lambda: poke.call(bytearray(1), 0, limit=FOREVER))
    assert not engines


def test_no_engine_outlives_its_call_or_stays_in_an_error(poke, engines):
    call, errors = poke.call(bytearray([1]), 0), []
    assert (call.result, call.executed > 0) == (7, True)
    for arguments in [(None, 0), (bytearray([1]), 1), (bytearray(1), 0)]:
        with pytest.raises(CallError) as raised:
            poke.call(*arguments, limit=1000)
        errors.append(raised.value)
    assert [error.kind for error in errors] == ["fault", "fault", "endless"]
    assert not engines
