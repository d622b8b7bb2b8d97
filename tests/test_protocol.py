"""The messages between parent and worker."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from conformance.worker.differentiation import Differentiation
from conformance.worker.failures import classify
from conformance.worker.messages import Compare, Description, Output, Placement, Ran, Refresh, Reply, Request, RunOp
from conformance.worker.neighbours import Cast, Neighbours, Sum
from conformance.worker.protocol import MARKER, Channel, ChannelError
from conformance.worker.tiles import Span

seeded = settings(derandomize=True, database=None, deadline=None)
numeric = arrays(
    st.sampled_from(["<f2", "<f4", ">f8", "<c16", "<i4", "?"]), array_shapes(min_dims=0, min_side=0, max_side=4)
)


def through_a_pipe(write, kind=Reply):
    reading, writing = os.pipe()
    channel = Channel(reading, writing)
    write(channel)
    os.close(writing)
    try:
        return channel.receive(kind)
    finally:
        os.close(reading)


@seeded
@given(st.dictionaries(st.text(), st.integers() | st.text(), max_size=4), st.lists(numeric, max_size=3))
def test_messages_arrive_bit_for_bit(fields, sent):
    sent, reply = [array.T for array in sent], Ran(outputs=[Output([2], "float32", "")])
    received_reply, received = through_a_pipe(lambda channel: channel.send(reply, sent))
    assert received_reply == reply
    assert through_a_pipe(lambda channel: channel.send(Description(environment=fields)))[0].environment == fields
    assert [(a.dtype, a.shape, a.tobytes()) for a in received] == [(a.dtype, a.shape, a.tobytes()) for a in sent]


@seeded
@given(st.binary(max_size=40), st.booleans())
def test_garbage_is_a_channel_error(noise, framed):
    with pytest.raises(ChannelError):
        through_a_pipe(lambda channel: channel.write((MARKER + np.uint32(len(noise)).tobytes()) * framed + noise))


def test_text_that_is_not_utf8_arrives_as_text_that_is():
    reply, _ = through_a_pipe(lambda channel: channel.send(Description(environment={"device": "é \udcff \ud800"})))
    assert reply.environment == {"device": "é ? ?"}


@pytest.mark.parametrize(
    "sent",
    [
        RunOp("sum", [Placement("x", "bfloat16", "strided", [8, 2], 3)], {"axis": np.int8(1)}),
        RunOp("exp", derivative=Differentiation.REVERSE, neighbours=Neighbours(Cast("float16", "float32"), Sum(1))),
        Compare(0, Span(1, 2, 3, 4), 0.5),
        Refresh(),
    ],
)
def test_a_request_arrives_with_its_parts_and_their_types(sent):
    received, _ = through_a_pipe(lambda channel: channel.send(sent), Request)
    assert received == sent
    assert list(map(type, vars(received).values())) == list(map(type, vars(sent).values()))


def test_a_request_is_not_taken_for_a_reply():
    with pytest.raises(ChannelError, match="no Reply"):
        through_a_pipe(lambda channel: channel.send(Refresh()))


def test_object_arrays_are_refused():
    text = b'[{"__class__": "Reply"}, [["O", [1]]]]'
    with pytest.raises(ChannelError, match="only numeric"):
        through_a_pipe(lambda channel: channel.write(MARKER + np.uint32(len(text)).tobytes() + text + bytes(8)))


def test_messages_keep_their_cause_and_lose_frames_and_folders():
    text = (
        'graph f[_XlaMustCompile=true,x=1]: no kernel\n  File "<string>", line 1\nat /home/me/site-packages/tf/ops.py:3'
    )
    assert classify(RuntimeError(text), 0).message == "RuntimeError: graph f: no kernel\nat tf/ops.py:3"
