"""The `features` of a stored model: how each column becomes numbers."""

from typing import Any

from fairsieve.model.stored import Json, Store, of_kind
from fairsieve.table.blocks import Block, Coordinates, Words
from fairsieve.table.encoding import Encoder, NumberFeature, TextFeature

_Feature = NumberFeature | TextFeature | Block


def write_encoder(encoder: Encoder, files: Store) -> list[Json]:
    features: list[_Feature] = [*encoder.features, *encoder.blocks]
    return [{"name": each.name} | _write_feature(each, files) for each in features]


def read_encoder(stored: list[Json], files: Store) -> Encoder:
    features = [_read_feature(each, files) for each in stored]
    return Encoder(
        tuple(each for each in features if not isinstance(each, Block)),
        tuple(each for each in features if isinstance(each, Block)),
    )


def _write_feature(feature: _Feature, files: Store) -> Json:
    match feature:
        case TextFeature(levels=levels):
            return {"kind": "category", "levels": levels}
        case NumberFeature(centre=centre, scale=scale, has_missing=has_missing):
            return {"kind": "number", "centre": centre, "scale": scale, "has_missing": has_missing}
        case Block(reading=Words(terms, idf), components=components):
            return {"kind": "words"} | files.put_arrays(terms=terms, idf=idf, components=components)
        case Block(reading=Coordinates(centres, scales), components=components):
            arrays = files.put_arrays(centres=centres, scales=scales, components=components)
            return {"kind": "vector"} | arrays
    raise TypeError(f"{feature!r} has no form as plain data")


def _read_feature(stored: Json, files: Store) -> Any:
    name = stored["name"]

    def block(reading: Any, *keys: str) -> Block:
        arrays = (files.get_array(stored[key]) for key in keys)
        return Block(name, reading(*arrays), files.get_array(stored["components"]))

    return of_kind(
        stored,
        category=lambda: TextFeature(name, tuple(stored["levels"])),
        number=lambda: NumberFeature(
            name, stored["centre"], stored["scale"], stored["has_missing"]
        ),
        words=lambda: block(Words, "terms", "idf"),
        vector=lambda: block(Coordinates, "centres", "scales"),
    )
