"""Load the model again on SIGHUP, and give the old one's memory back."""

import asyncio
import signal
import weakref

from xhate_ray.process import memory
from xhate_ray.serving.models import ModelSource
from xhate_ray.serving.service import Service

_SECONDS_BETWEEN_LOOKS, _MOST_LOOKS = 0.5, 20


async def swap_on_signal(service: Service, source: ModelSource) -> None:
    """Signals that come during a swap make one more."""
    asked = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, asked.set)
    while await asked.wait():
        asked.clear()
        old = weakref.ref(service.served.predictor)
        await service.swap(source)
        for _ in range(_MOST_LOOKS):  # Requests that began before the swap still use the old one.
            memory.give_back()
            if old() in (None, service.served.predictor):
                break
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
