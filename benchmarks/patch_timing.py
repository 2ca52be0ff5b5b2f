"""Times the binaries in bundles on this machine's GPU: patch_timing.py BUNDLE...

Make the bundles with `passlab repro SCRIPT --patch --warps 4,8 --arch sm_90 --triton ... --bundle FILE`.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import torch

from passlab.model.bundle import read_bundle
from passlab.model.files import Blobs
from passlab.worker.gpu.driver import CudaDriver
from passlab.worker.gpu.kernel import LoadedKernel

LAUNCHES = 200


def microseconds(driver, result, blobs):
    launch = result.cell.launch
    call = launch.calls[0]
    addresses = [driver.allocate(buffer.size) for buffer in call.buffers]
    for address, buffer in zip(addresses, call.buffers):
        driver.upload(address, blobs.get(buffer.blob))
    kernel = LoadedKernel(driver, result.binary, blobs, result.cell.arch)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(LAUNCHES):
            kernel.run(launch.parameters, call, addresses, 10)
    return statistics.median(event.device_time for event in profile.events() if event.name == result.binary.name)


def main():
    driver = CudaDriver()
    print(f"{driver.device().name}; the median of {LAUNCHES} launches, by CUPTI")
    for path in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            blobs = Blobs(folder)
            for result in (each for each in read_bundle(Path(path), blobs).results if each.binary):
                patches = ", ".join(sorted({each.patch for each in result.diagnoses if each.mended})) or "no patch"
                print(f"{result.cell.kernel} on {result.cell}, {patches}: {microseconds(driver, result, blobs):.2f} us")


if __name__ == "__main__":
    main()
