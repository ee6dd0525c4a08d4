from . import tiled as tiled
from .base.errors import InputError, SegcrfWarning
from .costs.appearance.model import Model
from .energy.contrast import contrast_weights
from .energy.factor_graph import FactorGraph
from .energy.factors import Factor
from .energy.graph_crf import GraphCRF
from .energy.grid import GridCRF
from .energy.neighbours import offsets
from .energy.pairwise import Linear, Potts, Quadratic, Table
from .io.image_file import ImageFile
from .io.images import open_image, read_image, write_image
from .io.labels import read_labels, write_labels
from .problem.result import Segmentation
from .render.overlay import overlay
from .render.sheet import before_after
from .sequence.chain import ChainCRF
from .solvers.marginals import marginals
from .solvers.solution import Solution
from .solvers.solve import solve
from .tasks.counting.objects import Objects, objects
from .tasks.counting.writing import write_objects
from .tasks.denoising.denoise import Denoised, denoise
from .tasks.evaluate import Evaluation, evaluate
from .tasks.matting.cutout import cutout
from .tasks.refining.refine import refine
from .tasks.segmenting.segment import segment
from .tasks.segmenting.segmenter import Segmenter
from .tasks.training.train import train

__version__: str
__all__ = [
    "ChainCRF",
    "Denoised",
    "Evaluation",
    "Factor",
    "FactorGraph",
    "GraphCRF",
    "GridCRF",
    "ImageFile",
    "InputError",
    "Linear",
    "Model",
    "Objects",
    "Potts",
    "Quadratic",
    "SegcrfWarning",
    "Segmentation",
    "Segmenter",
    "Solution",
    "Table",
    "before_after",
    "contrast_weights",
    "cutout",
    "denoise",
    "evaluate",
    "marginals",
    "objects",
    "offsets",
    "open_image",
    "overlay",
    "read_image",
    "read_labels",
    "refine",
    "segment",
    "solve",
    "train",
    "write_image",
    "write_labels",
    "write_objects",
]
