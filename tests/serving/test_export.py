import csv
import json
from dataclasses import asdict

import pyarrow.parquet as pq
import pytest

from earmark import EarmarkError, UsageError
from earmark.demo import write_wav
from tests.helpers import sound


def test_every_format_holds_every_upload_and_text_stays_text(trained, tmp_path):
    write_wav(tmp_path / "a.wav", sound("siren"))
    (tmp_path / "list.csv").write_text("id,path,title\n=1+1,a.wav,Élan\nlost,gone.wav,\nalso,a.wav,", "utf-8")
    trained.run(tmp_path / "list.csv")
    assert [trained.export(tmp_path / f"all.{suffix}") for suffix in ("jsonl", "parquet", "csv")] == [38] * 3

    lines = list(map(json.loads, (tmp_path / "all.jsonl").read_text().splitlines()))
    assert pq.read_table(tmp_path / "all.parquet").to_pylist(maps_as_pydicts="strict") == lines
    by_id = {line["id"]: line for line in lines}
    assert (by_id["=1+1"]["metadata"], by_id["lost"]["error"]["kind"]) == ({"title": "Élan"}, "missing")
    for line in lines:  # together, uploads get the votes that each gets alone
        assert asdict(*trained.show(line["id"])) | {"metadata": line["metadata"]} == line
    with (tmp_path / "all.csv").open(encoding="utf-8") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    assert (len(rows), rows["'=1+1"]["tags"]) == (38, "siren")


def test_a_label_list_is_not_overwritten(trained, sounds, tmp_path):
    (tmp_path / "seed.csv").write_text(text := f"path,label\n{sounds.pool}/siren-0.wav,siren")
    trained.ingest(labeled=tmp_path / "seed.csv")
    with pytest.raises(EarmarkError, match="label lists"):
        trained.export(tmp_path / "seed.csv")
    assert (tmp_path / "seed.csv").read_text() == text


def test_an_unknown_suffix_overwrites_nothing(trained):
    with pytest.raises(UsageError, match="does not end in"):
        trained.export(trained.home / "catalogue.sqlite")
    assert trained.status().indexed == 35
