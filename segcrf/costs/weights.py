"""The weights of the cues, each with its reason. Costs are in nats.

The `Fitted` tables are written by benchmarks/fit_weights.py and fit_network.py. The others are set
by hand.
"""

from typing import Any, TypeAlias

import numpy as np

# Arrays of one shape, or numbers, by the names of their weights.
Cues: TypeAlias = dict[str, Any]


class Fitted:
    """The coefficients of a logistic regression on public photos."""

    @classmethod
    def weigh(cls, cues: Cues) -> np.ndarray:
        return np.asarray(sum(getattr(cls, name) * cue for name, cue in cues.items()), np.float32)


class Box(Fitted):
    """The first guess at the log-odds of the object in a box."""

    bias = -2.98
    overhang = -0.6  # regions that reach outside the box are background
    color = 0.94  # the colors of the box's middle against those outside
    pooled_color = 0.37  # the same for the pixel's regions
    barrier = 1.98  # of color, from well outside the box, which holds even if that clips the object
    class_geodesic = 0.97  # changes of the likely class on the way from the outside


class BoxRefit(Fitted):
    """The log-odds in a box, given the last guess."""

    bias = -2.73
    first_guess = 0.3  # a little of it keeps the refits from drifting
    overhang = -0.26
    color = 0.68  # averaged within edges
    local_color = 0.4  # colors that vary with position
    vote = 2.47  # of the pixel's regions
    remoteness = -0.78  # edges between the pixel and the object's core
    fit = 0.5  # in a box that seems tight, doubt favors the object
    tightness = 4.09  # and the object reaches each side


class Click(Fitted):
    """The first guess at the log-odds of the object under a first click."""

    bias = -8.41
    distance = -1.13  # in the plane
    class_geodesic = -4.06  # changes of the likely class on the way from the click to a region
    color = 0.57  # the colors round the click against those at the image's border
    backdrop = -0.53  # regions that reach that border are background
    click_backdrop = 0.9  # unless those of the click do too


class ClickRefit(Fitted):
    """The log-odds round a first click, given the last guess."""

    bias = -0.52
    first_guess = 0.17
    color = 0.44
    local_color = 1.07
    vote = 2.21


class Strokes(Fitted):
    """The first guess at the log-probabilities of scribbled classes."""

    distance = -1.86  # in the plane
    barrier = -1.36  # of color, on the way from a stroke
    class_geodesic = -1.88  # changes of the likely class on that way
    pooled_geodesic = -4.32  # the same for the pixel's regions
    color = 0.32  # strokes are thin samples of their classes' colors
    surrounds = 1.32  # of the class that surrounds the others
    backdrop = 0.4  # regions that reach the image's border are of that class
    overreach = -0.42  # the others seldom reach further from their strokes than those are long


class StrokesRefit(Fitted):
    """The log-probabilities of scribbled classes, given the last guess."""

    first_guess = 0.69
    local_color = 1.75  # colors that vary with position
    vote = 1.08  # of the pixel's regions
    surrounds = -0.51  # such a class has many colors, which would win it more than its due


class Guess(Fitted):
    """The log-odds of a marked object, with a backbone's patches. They choose among SAM's masks."""

    bias = -0.5
    colors = 0.32  # the log-odds without a network
    main = 0.58  # those of the main object, as far as the hints lie on that
    like_marks = 2.21  # the likeness to the patches on the object
    like_ground = -1.69  # and to the likest that is off it; for a click, on the image's rim


class Choice(Fitted):
    """How good one of SAM's masks is, for any hints or none. The best is taken."""

    doubt = -0.65  # the log of the error that SAM expects of it
    stability = 4.52  # how little it changes with the threshold
    agreement = 6.37  # its IoU with the guess
    coverage = 8.77  # the share of the guess that it holds
    obedience = 1.15  # the share that it holds of its own strokes, less that of the others


class WithNetwork:
    """The energy with a network's logits, which count in full."""

    most_logit = 12.0  # no surer than this, so that the term is bounded
    guess = 0.25  # ours only tips the balance where SAM is unsure
    most_cue = 6.0  # in nats: cues are wrong far more often than they say
    local_color = 0.3  # colors that vary with position, learnt from the network's mask
    smoothness = 0.2  # of that without a network, whose masks are smooth already


class Hinted:
    """The energy of a photo with hints."""

    color = 1.0  # of a pixel's own color, which puts a coarse edge where the image has it
    smoothness = 0.03  # for each pixel of the image's side; the cues are smooth already
    caution = 1.15  # off a correction's log-odds, as spoiling is worse than needing one more
    crossing = 0.5  # of the log-odds against it in each cell on the way from the mark
    least_claim = 3.0  # at the mark itself, so that no correction goes unheard
    correction = 6.0  # times what is left, or smoothing would erase small corrections


class Regions:
    """A photo with no hints. For each pixel of its side, as areas outgrow outlines by the side."""

    smoothness = 0.05
    by_size = 1.3  # or for each pixel of the things' width, if less and classes are asked for
    least_share = 0.25  # of the smoothness by side, since noise makes things look small
    merging = 0.13  # more: it compares whole regions, whose pixels are far from independent


class Plain:
    """An image of a few flat tones."""

    least_smoothness = 1.0  # less leaves noise
    most_smoothness = 3.0  # more would cost a line of one pixel more than its color can pay
    # One pixel may cost up to -log of this: enough to keep a thin line, too little for any lone
    # pixel that has no strong edge round it.
    doubt = 1e-5
    noisy_doubt = 0.01  # so that a few wild pixels side by side cost less than their outline
    specks = (1e-4, 3e-3)  # the shares of lone pixels in a clean image and in a noisy one


class Ink:
    """Writing. A stroke's outline gains about 1 for each pixel of its length."""

    smoothness = 2.0  # a cut off the edges costs more than any outline gains
    tone = 1.8  # across a stroke: enough to fill a bold one, too little to lose a faint one
    deviations = 13.0  # of the paper: an edge must be steeper than its grain and what shows through
    faintest = (0.15, 0.85)  # of the typical edge, on the cleanest paper and on the dirtiest
    weak = 0.4  # of a strong edge: Canny's usual ratio of thresholds


class Blobs:
    """Nuclei and particles, whose costs are a network's log-odds."""

    smoothness = 0.3  # the network's outlines are smooth already


class Product:
    """A thing on a plain backdrop."""

    level = 0.45  # of the greatest contrast nearby: a little under half, as people outline a blur
    steepness = 3.0  # the cost of calling bare backdrop a product
    outside = 2.0  # that of a pixel outside the silhouette; less, so that a bold wire still counts
    smoothness = 1.5  # more would cut off parts that are one pixel wide


class Floor:
    """The share of the smoothness that even the strongest edge of the image keeps."""

    photo = 0.05  # so that outlines stay short
    plain = 0.3  # where noise makes the steepest steps, an edge must hold a pixel across them
    noisy = 0.5  # the same in heavy noise; more would round off small cells
    product = 0.2  # so that a speck of noise pays for its outline
    refine = 0.15  # so that specks on the image's edges go too


class Refine:
    """A classifier's scores."""

    trusted_odds = 100.0  # classifiers are wrong far more often than they say
    balance = 0.5  # under hard smoothing; at 1 all classes would tie on average
    most_bonus = 2.0  # under half the log of the trusted odds, so that a sure pixel stays sure


class Matting:
    """The soft edge of a cut-out, beside a Laplacian of weight 1. Colours span 1."""

    blur = 6  # pixels from an outline in which a lens and JPEG's chroma blend the two sides
    reach = 0.015  # and how much further hair may, for each pixel of the object's side
    samples = 0.25  # of the alpha that a perfect pair of colours gives
    misfit = 0.15  # a pair that misses the pixel's colour by this share of its length says little
    contrast = 0.1  # and so does a pair of colours nearer than this
    texture = 50.0  # or than the texture of either side, which would pass for a blend
    misfit_cost = 30.0  # a miss of 1/30 is as bad as a sample twice as far as the nearest
    label = 0.12  # its pull at the band's rim where no pair fits: a busy ground gets a crisp edge
    alike = 0.05  # a pair of colours as near as this shows no edge at all
    held = 30.0  # and then holds the hard label, against a pixel's 8 in the Laplacian
    opacity = 0.02  # where no pair fits, a pixel is likelier clear or opaque than a veil


class Snap:
    """Where a classifier's scores are unsure over a wide area, and the image decides."""

    sure = 4.0  # log odds from which a pixel keeps its class, and fully shows that class's colour
    color = 0.4  # neighbouring pixels' colours are far from independent
    color_sigma = 0.05  # of the image's range: the noise and texture of one surface
    reach = 2.0  # of the samples, in widths of the unsure band, so that both sides are in it
    least_reach = 24  # pixels
    smoothness = 1.5  # an outline then follows the image's edges, and a sure line survives
    most_bonus = 0.7  # odds of 2 to 1: where a network hesitates, the rarer class is likelier
