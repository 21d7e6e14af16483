"""What a label table must satisfy, as a Great Expectations suite."""

from pathlib import Path
from typing import Any

import great_expectations as gx
import great_expectations.expectations as expect
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from headpose.datasets import shards
from headpose.datasets.parts import kept
from headpose.datasets.preparation import unreadable_fault
from headpose.datasets.sample import NO_FACE
from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.study.dataset import Dataset


def expectations(dataset: Dataset) -> list[Any]:
    """Return the suite. Each description is also the message that a failure gives."""
    between, kept = expect.ExpectColumnValuesToBeBetween, expect.ExpectColumnValuesToNotBeNull
    return [
        expect.ExpectTableColumnsToMatchSet(
            column_set=["name", "subject", "split", *AXES, *BOX, *shards.MATRIX],
            exact_match=False,
            description="The table has the prepared schema.",
        ),
        *(kept(column=name, description=f"Every face has a {name}.") for name in ["subject", *AXES]),
        *(
            between(column=axis, min_value=-360, max_value=360, description=f"{axis} is degrees within ±360.")
            for axis in AXES
        ),
        between(column="matrix_error", max_value=1e-6, description="Each matrix is a rotation."),
        expect.ExpectColumnValuesToBeUnique(
            column="face", description="A face has one label. Delete one of the rows that name it."
        ),
        expect.ExpectColumnMeanToBeBetween(
            column="found",
            min_value=dataset.min_coverage,
            description=f"MTCNN finds a face in {dataset.min_coverage:.0%} of the images (min_coverage). "
            "Give boxes, or say `cropped: true` if each image is one face.",
        ),
    ]


def verdicts(
    labels: pd.DataFrame, dataset: Dataset, geometry: list[str] | None, divided: bool
) -> dict[str, list[str]]:
    """Return the checks of the whole table, by their descriptions, each with the faults that it found."""
    unreadable = unreadable_fault(labels, dataset)
    found = {"Few samples are unreadable.": [unreadable] if unreadable else []}
    if geometry is not None:
        found["The labels fit the faces."] = geometry
    if divided:
        sides = kept(labels).groupby("subject").split.nunique()
        mixed = sides.index[sides > 1]
        found["Each person is on one side of the split column."] = [
            f'Subject "{name}" is on two ({len(mixed):,} in all). Put each person on one side, and give '
            "different people different names."
            for name in mixed[:1]
        ]
    return found


def with_derived_columns(labels: pd.DataFrame) -> pd.DataFrame:
    table = labels[labels.dropped.isin(["", NO_FACE])].reset_index(drop=True)
    matrices = shards.matrices(table)
    skew = np.abs(matrices @ matrices.mT - np.eye(3)).max(axis=(1, 2), initial=0)
    found = table.dropped == ""
    return table.assign(
        found=found.astype(float),
        matrix_error=skew + np.abs(np.linalg.det(matrices) - 1),
        face=table.groupby(["name", *BOX], dropna=False).ngroup().where(found),
    )


def run_checks(
    name: str,
    labels: pd.DataFrame,
    dataset: Dataset,
    docs: Path,
    geometry: list[str] | None = None,
    divided: bool = False,
) -> tuple[int, list[str]]:
    """Validate the table and write Data Docs. Return the number of checks, and a line for each failure."""
    site = {
        "class_name": "SiteBuilder",
        "show_how_to_buttons": False,
        "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(docs.resolve())},
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
    }
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(),
        data_docs_sites={"docs": site},
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    batch = (
        context.data_sources.add_pandas(name)
        .add_dataframe_asset(name)
        .add_batch_definition_whole_dataframe(name)
    )
    found = verdicts(labels, dataset, geometry, divided)
    columns = {description: description.rstrip(".").lower() for description in found}
    whole = [
        expect.ExpectColumnMaxToBeBetween(column=column, max_value=0, description=description)
        for description, column in columns.items()
    ]
    suite = context.suites.add(gx.ExpectationSuite(name, expectations(dataset) + whole))
    definition = context.validation_definitions.add(
        gx.ValidationDefinition(name=name, data=batch, suite=suite)
    )
    table = with_derived_columns(labels).assign(**{columns[each]: len(found[each]) for each in found})
    outcome = definition.run(batch_parameters={"dataframe": table}, result_format="SUMMARY")
    context.build_data_docs()
    return len(outcome.results), [
        explain(check, table, found) for check in outcome.results if not check.success
    ]


def explain(check: Any, table: pd.DataFrame, found: dict[str, list[str]]) -> str:
    line = f"Expected: {check.expectation_config.description}"
    if faults := found.get(check.expectation_config.description):
        return "\n    ".join([line, *faults])
    if rows := check.result.get("partial_unexpected_index_list"):
        return (
            f"{line} Faults: {check.result['unexpected_count']:,}, as in {'; '.join(table.origin[rows[:3]])}."
        )
    observed = check.result.get("observed_value")
    return f"{line} Found: {observed:.3g}." if isinstance(observed, float) else line
