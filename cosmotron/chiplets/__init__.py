"""The `Network` as a discrete-event simulation, on a machine whose timing can be changed."""

from cosmotron.chiplets.record import Simulation
from cosmotron.chiplets.simulation import simulate
from cosmotron.plan.machine import Machine, read_machine

__all__ = ["Machine", "Simulation", "read_machine", "simulate"]
