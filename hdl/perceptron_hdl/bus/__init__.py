"""A learning core as a processor's peripheral, on AXI4-Lite or Wishbone."""

from .axi4_lite import Axi4LiteLearner
from .bus_learner import BusLearner
from .peripheral import Peripheral
from .wishbone import WishboneLearner

__all__ = ["BUSES", "Axi4LiteLearner", "BusLearner", "Peripheral", "WishboneLearner"]

BUSES: dict[str, type[BusLearner]] = {"axi4-lite": Axi4LiteLearner, "wishbone": WishboneLearner}
