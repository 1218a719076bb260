"""How near kernels come to the speed of memory, which a triad on the same device stands for."""

import time
from collections import Counter
from unittest.mock import patch

import numpy as np
import pyopencl as cl

import psytrans
from psytrans.opencl.session import Session

TRIAD = """subroutine triad(n, a, b, c)
  integer :: n, i
  real(8) :: a(n), b(n), c(n)
  do i = 1, n; a(i) = b(i) + 3*c(i); end do
end subroutine"""


def main_kernel_bandwidth(run):
    """GB/s in the kernel that takes most of a call, counting each array once a launch."""
    seconds, moved, launch = Counter(), Counter(), Session.launch

    def timed(session, kernel, items, group_size, *arguments):
        session.queue.finish()
        began = time.perf_counter()
        launch(session, kernel, items, group_size, *arguments)
        session.queue.finish()
        seconds[kernel] += time.perf_counter() - began
        moved[kernel] += sum(a.size for a in set(arguments) if isinstance(a, cl.MemoryObjectHolder))

    with patch.object(Session, "launch", timed):
        run()
    ((kernel, spent),) = seconds.most_common(1)
    return moved[kernel] / spent / 1e9


def triad_bandwidth(device_kind, size=2**24):
    model = psytrans.load(psytrans.parse(TRIAD), device_kind=device_kind)
    arrays = [model.to_device(np.ones(size)) for _ in range(3)]
    speeds = [main_kernel_bandwidth(lambda: model.triad(size, *arrays)) for _ in range(8)]
    return model.device.name, max(speeds)
