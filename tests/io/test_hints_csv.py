from pathlib import Path

import pytest

from segcrf import InputError
from segcrf.io.annotations.imported import Annotations

IMAGE = Path("day1/café.JPG")
BOTH = "image,x0,y0,x1,y1,x,y,id\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", others=()):
        (tmp_path / "h.csv").write_bytes(text.encode(encoding))
        rows = Annotations(tmp_path / "h.csv", [IMAGE, *map(Path, others)]).of(IMAGE).rows()
        hints = [{"box": row.box, "points": list(row.clicks) or None} for row in rows]
        return hints if len(hints) > 1 else hints[0]

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "image,x0,y0,x1,y1\ncafé.JPG,1,2,30,40\nother.png,n/a,,,\n",
        "My boxes\r\n\r\nFile name;Left;Top;Right;Bottom\r\nday1\\café.jpg;1,5;2;29,25;40\r\n;;;;",
        "filename\twidth\theight\tlabel\txmin\tymin\txmax\tymax\ncafé\t99\t99\tcup\t1\t2\t30\t40",
        'x, y, w, h, path\n1, 2, 29, 38, "./day1/café.JPG"\n',
        "image,x1,y1,x2,y2\ncafé,1,2,30,40\ncafé,1,2,30,40\nday2/café.JPG,5,5,9,9",
    ],
)
def test_a_box_as_people_save_it(read, text, encoding):
    assert read(text, encoding) == {"box": (1, 2, 30, 40), "points": None}


@pytest.mark.parametrize(
    "text, box, points",
    [
        ("image,x,y\ncafé,3.7,4\ncafé,5,6", None, [(3, 4, 1), (5, 6, 1)]),
        ('"","image","x","y","z"\n"1","café",3,4,NA', None, [(3, 4, 1)]),
        ("image,id,x,y,z\ncafé,2,3,4,5", None, [(3, 4, 5, 2)]),
        ("image,x0,y0,x1,y1,x,y,id\ncafé,1,2,8,9,,,\ncafé,,,,,3,4,2", (1, 2, 8, 9), [(3, 4, 2)]),
    ],
)
def test_clicks(read, text, box, points):
    assert read(text) == {"box": box, "points": points}


@pytest.mark.parametrize(
    "text, message",
    [
        ("café,1,2,30,40", "needs a header"),
        ("image,x,y\ndog,1,2", "no box or click for café.JPG"),
        ("image,x,y\nC:/other/café.png,1,2", "line 2 is for C:/other/café.png"),
        ("image,x1,y1,x2,y2,x3,y3,x4,y4\ncafé,1,1,9,2,8,9,0,8", "corners of a polygon"),
        ("image,x,y\ncafé,1,", "line 2: y must be a plain number"),
        ('image,x,y\ncafé,"1,300",2', "got '1,300'"),
        ("image;x;y\ncafé;1.300;2", "could mark thousands"),
        ("image,x,y\ncafé,1,5,2,5", "more cells than the header"),
        ("image,x,y\ncafé,5,6\n,7,8", "line 3 names no image"),
        ("image,width,height,x,y,id\ncafé,99,99,5,6,1", "the image's or the box's"),
        ("image,x,y,x\ncafé,5,6,7", "column x twice"),
        ("image,x,y,positive\ncafé,5,6,no", "need a column id"),
        ("image,x,y,label\ncafé,5,6,0", "1 on the object, or 2 off it; got 0"),
        ("image,x,y,w,h\ncafé,0.5,0.5,0.2,0.2", "give pixels"),
        ("image,x0,y0,x1,y1\ncafé,1,1,5,5\ncafé,9,2,5,5", "line 3: the box is empty"),
        ("image,x0,y0,x1,y1,class\ncafé,1,1,5,5,cup\ncafé,2,2,5,5,", "line 3: it has no class"),
        ("image,x0,y0,x1,y1,z0\ncafé,1,1,5,5,2", "z0 doesn't go with x0"),
        ("image,x0,y0,x1,y1,z0,z1\ncafé,1,1,5,5,2,", "z1 must be a plain number"),
        (f"{BOTH}café,1,1,5,5\ncafé,6,6,9,9\ncafé,,,,,7,2,1", "in none of the boxes"),
    ],
)
def test_what_could_be_misread_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "image,x0,y0,x1,y1,z0,z1\ncafé,1,2,7,8,3,9",
        "image,xmin,ymin,zmin,xmax,ymax,zmax\ncafé,1,2,3,7,8,9",
        "image,x,y,z,width,height,depth\ncafé,1,2,3,6,6,6",
    ],
)
def test_a_box_in_a_volume(read, text):
    assert read(text)["box"] == (1, 2, 3, 7, 8, 9)


def test_a_click_is_on_the_least_box_round_it_or_off_them_all(read):
    large, small = read(f"{BOTH}café,0,0,50,50\ncafé,,,,,7,7,1\ncafé,5,5,9,9\ncafé,,,,,8,8,2")
    assert (large["points"], small["points"]) == ([(8, 8, 2)], [(7, 7, 1), (8, 8, 2)])


def test_namesakes_need_their_folders(read):
    with pytest.raises(InputError, match="fits several inputs"):
        read("image,x,y\ncafé.jpg,5,6", others=["day2/café.jpg"])
    assert read("image,x,y\nday1/café.jpg,5,6", others=["day2/café.jpg"])["points"] == [(5, 6, 1)]


def test_a_workbook_is_named(tmp_path):
    (tmp_path / "h.xlsx").write_bytes(b"PK\3\4")
    with pytest.raises(InputError, match="save its sheet as CSV"):
        Annotations(tmp_path / "h.xlsx", [IMAGE])


def test_an_encoding_is_judged_by_its_bytes_and_not_by_the_look_of_the_names(tmp_path):
    table = tmp_path / "h.csv"
    for name, encoding in ("ÅÄÖ_éÉéÉ.png", "cp1252"), ("€2cf_.png", "utf-8"):
        table.write_bytes(f"image;x;y\r\n{name};1;167\r\n".encode(encoding))
        image = tmp_path / name
        assert Annotations(table, [image]).of(image).rows()[0].clicks == ((1, 167, 1),)
