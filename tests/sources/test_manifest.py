from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.common.errors import CxrforgeError
from pipeline.settings import ImageSettings
from pipeline.sources.csv_table import CsvRow
from pipeline.sources.dates import read_dates
from pipeline.sources.recognise import list_source
from tests.support import touch

CLEAN = (
    "path,patient_id,view,date\nscans/a.png,007,PA,2020-03-25\nscans/é b.png,007,AP,2020-04-01\n"
)
AS_SAVED = {
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows code page": CLEAN.encode("cp1252"),
    "letter case": CLEAN.replace("path,patient_id,view", "PATH,Patient ID,View")
    .replace("PA,", "pa,")
    .encode(),
    "path in another case": CLEAN.replace("scans/a.png", "Scans/A.PNG").encode(),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n").encode(),
    "title row": f"Films for the audit, 2020;;;\n\n{CLEAN.replace(',', ';')}".encode(),
    "separator hint": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "backslashes": CLEAN.replace("scans/", ".\\scans\\").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "repeated rows": (CLEAN + CLEAN).encode(),
    "day first": CLEAN.replace("2020-03-25", "25.03.2020")
    .replace("2020-04-01", "01.04.2020")
    .encode(),
    "month first": CLEAN.replace("2020-03-25", "3/25/2020")
    .replace("2020-04-01", "4/1/2020")
    .encode(),
    "named month": CLEAN.replace("2020-03-25", "25-Mar-2020").encode(),
}


@pytest.fixture
def listed(tmp_path):
    touch(tmp_path, "scans/a.png", "scans/é b.png")

    def read(content):
        (tmp_path / "manifest.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return list_source(tmp_path, ImageSettings())

    return read


def test_a_clean_manifest(listed):
    first, second = listed(CLEAN).records
    assert (first.image_id, first.patient_id, first.stated_view) == ("scans/a", "007", "PA")
    assert second.day - first.day == 7


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_manifest_as_people_save_it(listed, form):
    assert listed(AS_SAVED[form]) == listed(CLEAN)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("path,date\nscans/a.png,03/04/2020", "line 2: '03/04/2020' is ambiguous"),
        ("path,date\nscans/a.png,25/03/20", "line 2: '25/03/20' is ambiguous"),
        ("path,date\nscans/a.png,25/03/2020\nb.png,03/25/2020", "are ambiguous"),
        ("path,date\nscans/a.png,2020-02-30", "is not a date"),
        ("path,day\nscans/a.png,Monday", "day is 'Monday'"),
        ("path,view\nscans/a.png,PA\nscans/a.png,AP", "scans/a 2 times"),
        ("path,view\nscans/a.png,PA,extra", "more cells than columns"),
        ("file,view\nscans/a.png,PA", "no header row with 'path'"),
    ],
)
def test_faults_are_explained(listed, rows, message):
    with pytest.raises(CxrforgeError, match=message):
        listed(rows)


def test_absent_files_unlisted_files_and_likely_slips_are_reported(listed):
    listing = listed("path,patient,view\nscans/a.png,1,PS\ngone.png,2,PA\n")
    assert listing.absent == ["gone.png"]
    for expected in (
        "Did you mean 'patient_id'?",
        "'PS' is taken as unknown",
        "not in manifest.csv",
    ):
        assert expected in " ".join(listing.notes)


@given(
    st.lists(st.dates(date(1950, 1, 1), date(2200, 1, 1)), max_size=5),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y"]),
)
def test_dates_in_any_one_style_read_back(dates, style):
    dates = [*dates, date(2001, 2, 27)]
    read = read_dates([CsvRow(date=day.strftime(style)) for day in dates], "date")
    assert [day for day, _ in read] == [day.toordinal() for day in dates]
