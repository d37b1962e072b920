"""Lennard-Jones forces from PyTorch, on whichever device the atoms are."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from corpuscle_md import Graph, Job


def energy_of(separation: torch.Tensor) -> torch.Tensor:
    """Each pair has two edges, so each has half of its energy."""
    inverse_r6 = separation.square().sum(dim=1) ** -3
    return (2 * inverse_r6 * (inverse_r6 - 1)).sum()


def model(graph: Graph) -> tuple[torch.Tensor, torch.Tensor]:
    separation = torch.from_dlpack(graph["separation"]).requires_grad_()
    energy = energy_of(separation)
    (gradient,) = torch.autograd.grad(energy, separation)
    # A separation points from the neighbour to the particle.
    forces = torch.zeros_like(torch.from_dlpack(graph["x"]))
    forces.index_add_(0, torch.from_dlpack(graph["particle"]), gradient, alpha=-1)
    forces.index_add_(0, torch.from_dlpack(graph["neighbor"]), gradient)
    # With its history, the energy would keep the separations past their loan, which costs a copy.
    return forces, energy.detach()


def on_stream_of(job: Job) -> AbstractContextManager[object]:
    """Has PyTorch queue its work behind the library's, so that neither waits for the other."""
    if job.cuda_stream is None:
        return nullcontext()
    torch.cuda.set_device(job.cuda_device)
    stream: AbstractContextManager[object] = torch.cuda.stream(torch.cuda.ExternalStream(job.cuda_stream))
    return stream
