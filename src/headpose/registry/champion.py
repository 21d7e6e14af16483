"""A protocol's registered model, and the rules by which `champion` moves."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion, RegisteredModel

from headpose.errors import HeadposeError
from headpose.evaluation.results import Result
from headpose.registry.store import FINGERPRINT, OWNER, Store, download_model

CHAMPION = "champion"
PINNED = "headpose.pinned"  # on the model: a rollback holds the alias
REPLACED = "headpose.replaced"  # on a version: the champion that it took over from


@dataclass(frozen=True)
class ValidationSet:
    hash: str
    measure: Callable[[Path], float]  # a model folder's geodesic error


@dataclass(frozen=True)
class Registry:
    store: Store
    protocol: str

    @property
    def name(self) -> str:
        return f"{self.store.name}-{self.protocol}"

    def find(self) -> RegisteredModel | None:
        """Return the registered model, and refuse one that another project owns."""
        if not self.store.client.search_registered_models(f"name = '{self.name}'"):
            return None
        model = self.store.client.get_registered_model(self.name)
        if model.tags.get(OWNER) != self.store.project.identity:
            raise HeadposeError(
                f"The registered model {self.name} belongs to another project. Change `name` in params.yaml."
            )
        return model

    def versions(self) -> dict[str, ModelVersion]:
        found = self.store.client.search_model_versions(f"name = '{self.name}'")
        return {str(each.version): each for each in sorted(found, key=lambda each: int(each.version))}

    def challenge(self, result: Result, validation: ValidationSet) -> str:
        """Register the job's model, and promote it if it beats the champion. Return what happened."""
        client, project, job = self.store.client, self.store.project, result.job.name
        model = self.find() or client.create_registered_model(
            self.name,
            {OWNER: project.identity},
            f"Head pose, protocol {self.protocol}. Use the alias `champion`.",
        )
        versions, fingerprint = self.versions(), result.card.fingerprint
        challenger = next(
            (each for each in versions.values() if each.tags.get(FINGERPRINT) == fingerprint), None
        )
        if challenger is None:
            from headpose.registry.versions import register  # slow to load, and seldom needed

            challenger = register(self.store, self.name, job)
        incumbent = versions.get(str(model.aliases.get(CHAMPION)))
        subject = f"{self.name}: version {challenger.version} ({job})"
        if incumbent is None:
            client.set_registered_model_alias(self.name, CHAMPION, challenger.version)
        elif PINNED in model.tags:
            return (
                f"{subject} is registered. Version {incumbent.version} is pinned: headpose rollback --unpin"
            )
        elif incumbent.version != challenger.version:
            new, old = (self.error(each, validation) for each in (challenger, incumbent))
            scores = f"{new:.3f}° against {old:.3f}° on validation"
            if not new < old:
                return f"{subject} does not beat the champion, version {incumbent.version}: {scores}."
            client.set_model_version_tag(self.name, challenger.version, REPLACED, str(incumbent.version))
            client.set_registered_model_alias(self.name, CHAMPION, challenger.version)
            return f"{subject} is the new champion: {scores}."
        return f"{subject} is the champion."

    def error(self, version: ModelVersion, validation: ValidationSet) -> float:
        """Score a version, as it is stored, once for each validation set."""
        key = f"val_geodesic.{validation.hash[:12]}"
        if key not in version.tags:
            with download_model(self.store.project, f"models:/{self.name}/{version.version}") as folder:
                error = validation.measure(folder)
            self.store.client.set_model_version_tag(self.name, version.version, key, repr(error))
            return error
        return float(version.tags[key])

    def existing(self) -> RegisteredModel:
        if (model := self.find()) is None:
            raise HeadposeError(f"{self.name} is not registered yet. Run: dvc repro")
        return model

    def roll_back(self, to: int | None) -> str:
        current, versions = str(self.existing().aliases.get(CHAMPION)), self.versions()
        previous = versions[current].tags.get(REPLACED) if current in versions else None
        if (target := previous if to is None else str(to)) not in versions:
            wanted = "earlier champion" if to is None else f"version {to}"
            raise HeadposeError(f"{self.name} has no {wanted}. Pass --to with one of: {', '.join(versions)}.")
        self.store.client.set_registered_model_tag(self.name, PINNED, "true")
        self.store.client.set_registered_model_alias(self.name, CHAMPION, str(target))
        return f"{self.name}: version {target} is the champion, pinned until: headpose rollback --unpin"

    def unpin(self) -> str:
        if PINNED in self.existing().tags:
            self.store.client.delete_registered_model_tag(self.name, PINNED)
        return f"{self.name} is not pinned. The next `dvc repro` may promote a challenger."
