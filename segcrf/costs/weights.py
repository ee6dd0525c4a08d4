"""The weights of the cues, each with its reason. Costs are in nats."""


class Box:
    """Log-odds of the object. Logistic-regression coefficients from public photos, rounded."""

    bias = -0.7
    barrier = 1.8  # an object lies behind a barrier of color from the outside
    color = 1.2  # the colors of the box's middle against those outside
    near_color = 0.3  # what resembles the background close by is background
    place = 0.4  # the corners of a box are seldom object

    refit_bias = -2.6
    first_guess = 0.2  # a little of it keeps the refits from drifting
    local_color = 0.5  # colors that vary with position, learnt from the last guess
    region = 4.0  # the vote of the pixels within the same edges
    tightness = 5.0  # the object reaches each side of its box
    stroke = 12.0  # a correction must outweigh all the other cues


class Strokes:
    """Log-probabilities of scribbled classes. Fitted to public photos, and rounded."""

    distance = 1.2  # in the plane
    barrier = 2.0  # of color, on the way from a stroke
    geodesic = 8.0  # distance in the map of class probabilities
    color = 0.3  # strokes are thin samples of their classes' colors

    first_guess = 0.3
    local_color = 0.8
    region = 3.0
    # A class that surrounds the others has many colors, which would win it more than its due.
    handicap = 0.5


class Hinted:
    """The energy of a photo with hints."""

    color = 0.5  # of a pixel's own color: as much as local colors have among the cues
    smoothness = 0.02  # for each pixel of the image's side; the cues are smooth already


class Regions:
    """A photo with no hints. For each pixel of its side, as areas outgrow outlines by the side."""

    smoothness = 0.05
    merging = 0.13  # more: it compares whole regions, whose pixels are far from independent


class Plain:
    """An image of a few flat tones."""

    least_smoothness = 1.0  # less leaves noise
    most_smoothness = 3.0  # more would cost a line of one pixel more than its color can pay


class Ink:
    """Writing. A stroke's outline gains about 1 for each pixel of its length."""

    smoothness = 2.0  # a cut off the edges costs more than any outline gains
    tone = 1.8  # across a stroke: enough to fill a bold one, too little to lose a faint one
    deviations = 13.0  # of the paper: an edge must be steeper than its grain and what shows through
    faintest = (0.15, 0.85)  # of the typical edge, on the cleanest paper and on the dirtiest
    weak = 0.4  # of a strong edge: Canny's usual ratio of thresholds


class Blobs:
    """Nuclei, particles and products. Heights are in units of a typical one's contrast."""

    level = 0.42  # a little under half, as people outline what the optics blurred
    reach = 0.6  # of an edge's width: from its middle to the thing's full height
    faintest = 0.2  # anything lower is haze
    deviations = 3.0  # of the ground, which a thing must clear
    steepness = 3.0  # the cost of calling bare ground a thing
    smoothness = 0.05  # for each pixel of a thing's width
    least_smoothness = 0.3  # less leaves ragged outlines
    most_smoothness = 1.5  # more would cut off parts that are one pixel wide


class Floor:
    """The share of the smoothness that even the strongest edge of the image keeps."""

    photo = 0.05  # so that outlines stay short
    plain = 0.3  # where noise makes the steepest steps, an edge must hold a pixel across them
    blobs = 0.2  # so that a speck of noise pays for its outline
    refine = 0.15  # so that specks on the image's edges go too


class Refine:
    """A classifier's scores."""

    trusted_odds = 100.0  # classifiers are wrong far more often than they say
    balance = 0.5  # under hard smoothing; at 1 all classes would tie on average
    most_bonus = 2.0  # under half the log of the trusted odds, so that a sure pixel stays sure
