"""Croissant 1.0 metadata for the Hugging Face export's Parquet files."""

import re
from pathlib import Path

import pyarrow as pa

from pipeline.common.fingerprint import file_digest
from pipeline.tables.release_schema import ITEMS
from pipeline.tables.schema import REAL, TEXT, WHOLE, Row

PARQUET = "application/x-parquet"
DATA_TYPES = {TEXT: "sc:Text", WHOLE: "sc:Integer", REAL: "sc:Float"}
CROISSANT_TERMS = (
    "citeAs column data dataType examples extract field fileProperty fileObject fileSet format "
    "includes isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated "
    "replace samplingRate separator source subField transform equivalentProperty"
)
CONTEXT = (
    {
        "@language": "en",
        "@vocab": "https://schema.org/",
        "sc": "https://schema.org/",
        "cr": "http://mlcommons.org/croissant/",
        "rai": "http://mlcommons.org/croissant/RAI/",
        "dct": "http://purl.org/dc/terms/",
        "conformsTo": "dct:conformsTo",
    }
    | {term: f"cr:{term}" for term in CROISSANT_TERMS.split()}
    | {term: {"@id": f"cr:{term}", "@type": "@json"} for term in ("data", "examples")}
    | {"dataType": {"@id": "cr:dataType", "@type": "@vocab"}}
)


def croissant(manifest: Row, folder: Path, suites: list[str]) -> Row:
    version, source = manifest["version"], manifest["source"]
    files = [path for suite in suites for path in sorted(folder.glob(f"data/{suite}/*.parquet"))]
    # Croissant takes only semantic versions, so a named one goes into the name alone.
    semantic = {"version": version} if re.fullmatch(r"\d+\.\d+\.\d+", version) else {}
    return semantic | {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": f"cxrforge-{version}",
        "description": f"Questions on chest radiographs, built from {source['name']}.",
        "license": source["terms"],
        "url": "README.md",
        "creator": {
            "@type": "sc:Organization",
            "name": f"Built with cxrforge {manifest['cxrforge']}",
        },
        "citeAs": f"cxrforge release {version}, content {manifest['fingerprints']['content']}",
        "datePublished": manifest["created"][:10],
        "distribution": [
            {
                "@type": "cr:FileObject",
                "@id": f"{_name(path)}.parquet",
                "name": f"{_name(path)}.parquet",
                "contentUrl": path.relative_to(folder).as_posix(),
                "encodingFormat": PARQUET,
                "sha256": file_digest(path),
            }
            for path in files
        ],
        "recordSet": [_record_set(_name(path)) for path in files],
    }


def _name(path: Path) -> str:
    return f"{path.parent.name}_{path.stem}"


def _record_set(name: str) -> Row:
    """Images and boxes are nested deeper than Croissant 1.0 can describe."""
    fields = []
    for column in ITEMS:
        repeated = pa.types.is_list(column.type)
        kind = column.type.value_type if repeated else column.type
        if kind in DATA_TYPES and column.name != "images":
            fields.append(
                {
                    "@type": "cr:Field",
                    "@id": f"{name}/{column.name}",
                    "name": column.name,
                    "description": column.metadata[b"meaning"].decode(),
                    "dataType": DATA_TYPES[kind],
                    "repeated": repeated,
                    "source": {
                        "fileObject": {"@id": f"{name}.parquet"},
                        "extract": {"column": column.name},
                    },
                }
            )
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "field": fields}
