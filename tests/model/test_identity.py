"""What makes two architectures, or two launches, the same."""

import pytest
from support import NEW, OLD, write

from passlab.model.cards import parse_arch
from passlab.model.codec import decode, encode
from passlab.model.errors import InternalError, PasslabError
from passlab.model.target import SM_90, Target, route
from passlab.session.load import load
from passlab.session.session import open_session
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import resolve

pytestmark = pytest.mark.quick
MI300 = Target("hip", "gfx942")


def test_a_target_is_stored_as_the_integer_that_older_files_hold():
    assert (encode(SM_90), decode(Target, 90), str(SM_90), SM_90.warp_size) == (90, parse_arch("SM90a"), "sm_90", 32)


def test_an_amd_target_is_never_taken_for_one_of_nvidias():
    assert (decode(Target, encode(MI300)), str(MI300), MI300.warp_size) == (MI300, "gfx942", 64)
    assert sorted([MI300, Target.sm(100), SM_90]) == [SM_90, Target.sm(100), MI300]
    assert route(MI300, SM_90) is route(Target.sm(80), MI300) is None
    with pytest.raises(InternalError) as raised:
        MI300.capability  # noqa: B018
    assert not isinstance(raised.value, PasslabError)


@pytest.mark.parametrize(
    ("code", "device", "expected"),
    [(80, 80, "native"), (80, 89, "native"), (80, 90, "ptx"), (89, 86, None), (90, 90, "native"), (90, 100, None)],
)
def test_routes(code, device, expected):
    assert route(Target.sm(code), Target.sm(device)) == expected


def test_a_launch_is_found_again_on_another_release(tmp_path):
    body = """
        @triton.jit
        def flagged(x, flag, n, SIZE: tl.constexpr):
            tl.store(x + tl.arange(0, SIZE), n, mask=flag)

        x = torch.ones(64, device="cuda")
        flagged[(1,)](x, False, 3, 16)
        flagged[(1,)](x, False, 3, 32)
        flagged[(1,)](x, False, 32, 16)
        flagged[(1,)](x.half(), False, 3, 16)
    """
    subject = load(str(write(tmp_path, body)))
    with Lab() as lab:
        hosts = [lab.host(toolchain) for toolchain in resolve([OLD, NEW])]
        with open_session(lab, hosts[0], subject, SM_90) as old, open_session(lab, hosts[1], subject, SM_90) as new:
            identities = [launch.identity for launch in old.capture.launches]
            assert identities == [launch.identity for launch in new.capture.launches]
            assert [identities[0].distance(each) for each in identities] == [0, None, 1, 1]
            found = [new.counterpart(old.cell(launch, warps=2)) for launch in old.capture.launches]
            assert found == [new.cell(launch, warps=2) for launch in new.capture.launches]
