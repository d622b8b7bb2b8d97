from conformance import Answer, Check

SAME = Check("same", "elements that differ")


def reference(p):
    return Answer({"y": p.x if p.kind != "bad-reference" else 1 / 0})


def checks(p, got, want):
    yield SAME(got.y != want.y)
