import openpyxl
import pytest

from breast_dce.core.errors import InputError
from breast_dce.io.slice_table import read_slice_table
from slice_tables import make_rows, write_table


@pytest.fixture
def rows(tmp_path):
    return make_rows(tmp_path, patients=2)


def facts(path):
    return [(row.patient, row.slice, row.images, row.mm_per_px, row.box_px) for row in read_slice_table(path)]


def test_a_row_gives_its_box_its_16_bit_pixels_and_its_other_columns(tmp_path, rows):
    row = read_slice_table(write_table(tmp_path / "t.csv", [rows[0] | {"Scanner": "A"}]))[0]
    assert row.box_px == tuple(rows[0][name] for name in ("x0", "y0", "x1", "y1"))
    assert row.read("pre").mean() == pytest.approx(500, abs=2)
    assert (row.number, row.columns["scanner"]) == (2, "A")


def test_a_decimal_comma_is_read_unless_it_could_mark_thousands(tmp_path, rows):
    (row,) = read_slice_table(write_table(tmp_path / "t.csv", [rows[0] | {"mm_per_px": "1,125", "x0": "2,5"}]))
    assert (row.mm_per_px, row.box_px[0]) == (1.125, 2.5)
    with pytest.raises(InputError, match="decimals or thousands"):
        read_slice_table(write_table(tmp_path / "t.csv", [rows[0] | {"x0": "1,024"}]))


def test_rows_that_differ_only_in_their_box_are_one_slice_with_two_lesions(tmp_path, rows):
    second = rows[0] | {"x0": 1, "y0": 2, "x1": 70, "y1": 60}
    (row,) = read_slice_table(write_table(tmp_path / "t.csv", [rows[0], second]))
    assert (len(row.boxes_px), row.box_px) == (2, (1, 2, 70, 60))
    with pytest.raises(InputError, match="only the box may differ"):
        read_slice_table(write_table(tmp_path / "t.csv", [rows[0], second | {"pre": rows[1]["pre"]}]))


def test_a_row_without_a_box_has_no_lesion(tmp_path, rows):
    rows[0] |= dict.fromkeys(("x0", "y0", "x1", "y1"), "")
    assert read_slice_table(write_table(tmp_path / "t.csv", rows))[0].box_px is None


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text + ",,,\n\n",
        lambda text: text.replace(",", ", ").replace("patient", "Patient"),
        lambda text: text.replace("\n", ",,\n"),
        lambda text: text.replace(",p0-", ",.\\p0-"),
    ],
)
def test_a_table_as_a_spreadsheet_saves_it_reads_the_same(tmp_path, rows, saved):
    clean = write_table(tmp_path / "t.csv", rows)
    (tmp_path / "u.csv").write_bytes(saved(clean.read_text()).encode())
    assert facts(tmp_path / "u.csv") == facts(clean)


def test_a_workbook_reads_the_same(tmp_path, rows):
    book = openpyxl.Workbook()
    for cells in (rows[0], *(row.values() for row in rows)):
        book.active.append(list(cells))
    book.save(tmp_path / "t.xlsx")
    assert facts(tmp_path / "t.xlsx") == facts(write_table(tmp_path / "t.csv", rows))


def test_all_faulty_rows_are_named_at_once(tmp_path, rows):
    rows += [rows[3], rows[3] | {"slice": 7, "post1": "t.csv"}, rows[3] | {"slice": 8, "y1": ""}]
    rows[0]["pre"], rows[1]["x1"], rows[2]["mm_per_px"] = "gone.png", 3, "0,8 mm"
    with pytest.raises(InputError) as refusal:
        read_slice_table(write_table(tmp_path / "t.csv", rows))
    causes = {2: "is missing", 3: "is empty or outside", 4: "'0,8 mm'", 6: "of row 5", 7: "is not a PNG", 8: "y1 is ''"}
    for line, (number, cause) in zip(str(refusal.value).splitlines()[1:], causes.items(), strict=True):
        assert f"row {number}:" in line
        assert cause in line


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"patient|slice|pre\na|1|a.png", "by commas, semicolons or tabs"),
        ("t.csv", "patient,slice\nZoë,1".encode("cp1252"), "CSV UTF-8"),
        ("t.xlsx", b"patient,slice", "workbook"),
        ("t.csv", b"patient,slice,pre,pre\n", "more than one column named pre"),
        ("t.csv", b"patient,slice,pre\n", "no rows"),
        ("t.csv", b"patient,slice,mm_per_px\na,1,0,8", "more cells"),
        ("t.csv", b"", "lacks the columns: patient, slice"),
    ],
)
def test_an_unreadable_table_is_refused_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_slice_table(tmp_path / name)


def test_a_truncated_image_is_refused_with_its_row(tmp_path, rows):
    image = tmp_path / rows[1]["pre"]
    image.write_bytes(image.read_bytes()[:500])
    with pytest.raises(InputError, match=r"Row 3: .* is damaged"):
        read_slice_table(write_table(tmp_path / "t.csv", rows))[1].read("pre")
