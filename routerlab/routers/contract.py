"""What a built-in router must provide: a `Learner`, and the `Predictor` that it makes.

Work is split in three, so that a comparison does the slow part once and the quick parts often:

1. `Learner.extract_features` turns texts into numbers, once for each text.
2. `Learner.learn` makes a predictor from features and results, once for each fold.
3. `Predictor.forecast` predicts each model's score and cost, once for all cost weights.

Neither object ever changes, so both can be shared among threads and sent to other processes.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar

from numpy.typing import NDArray

from routerlab.arrays import Indices
from routerlab.routers.forecast import Forecast
from routerlab.routers.policy import Policy
from routerlab.text import RoutingText

if TYPE_CHECKING:
    from routerlab.experiment import Experiment
    from routerlab.kev import Kev

# What a learner computes from texts. Like an array with a row for each text, it must have a length
# and take an array of row numbers as an index.
Features = TypeVar("Features")
# What an export stores of a predictor. The names are part of the export's format.
NamedArrays: TypeAlias = Mapping[str, NDArray[Any]]


class Learner(ABC, Generic[Features]):
    """One way of learning to route, with its options."""

    @abstractmethod
    def extract_features(self, texts: Sequence[str], *, cache: bool) -> Features:
        """Return the features of each text, which must not depend on the other texts.

        With `cache`, slow work may be kept on disk. The endpoint turns that off.
        """

    @abstractmethod
    def learn(self, features: Features, experiment: "Experiment") -> "Predictor[Features]":
        """Return a predictor fitted on an experiment. `features` has a row for each input."""

    def load(self, policy: Policy, arrays: NamedArrays) -> "Predictor[Any]":
        """Return the predictor that `Predictor.arrays` saved. Only an export needs this."""
        raise NotImplementedError(f"{type(self).__name__} needs `load` to be exported.")

    # Most learners leave the rest as it is.

    @property
    def has_curve(self) -> bool:
        """Whether the cost weight moves its choices. If not, it is measured as one point."""
        return True

    @property
    def is_slow(self) -> bool:
        """Whether learning takes minutes, so that a comparison should learn only once a fold."""
        return False

    @property
    def picks_k_by_score(self) -> bool:
        """Whether a comparison starts from the K that scores best, and not from the usual one."""
        return False

    @property
    def encoder_name(self) -> str | None:
        """The sentence encoder that it runs, if any."""
        return None

    def read_inputs(self, experiment: "Experiment") -> tuple[RoutingText, Features]:
        """Return the rule that makes routing text of a prompt, and the features of every input.

        This is done before the inputs are split into folds, so it must look at no result.
        """
        text = RoutingText.learn(experiment.texts)
        return text, self.extract_features([text(each) for each in experiment.texts], cache=True)

    def learn_part(
        self, features: Features, part: "Experiment", k: int | None = None
    ) -> "Predictor[Features]":
        """Return a predictor fitted on a part of the experiment, at K neighbours if it has any."""
        return self.learn(features, part)

    def check_for_leaks(
        self, experiment: "Experiment", training: Indices, held_out: Indices
    ) -> None:
        """Raise if a predictor can know results that it was not fitted on. Ours cannot."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor(ABC, Generic[Features]):
    """What a learner has learned from one experiment."""

    learner: Learner[Features]  # the one whose features it takes
    policy: Policy
    k: int | None = None  # the number of neighbours, if a comparison may vary it
    kev: "Kev | None" = None  # the kev that it asks, which an export must take along
    detects_unfamiliar: bool = False  # whether its forecasts mark texts unlike any it has seen

    @abstractmethod
    def forecast(self, features: Features) -> Forecast:
        """Return each model's predicted score and cost for each row of features."""

    def arrays(self) -> NamedArrays:
        """Return all that was learned, apart from the policy, for `Learner.load` to read."""
        return {}

    def leave_one_out(self) -> Mapping[int | None, Forecast]:
        """Return, for each K or for None, every training input's forecast without its own group.

        Return nothing unless that is cheap. A comparison then fits on more folds instead.
        """
        return {}

    def with_k(self, k: int) -> Self:
        """Return this predictor at another number of neighbours. Only one with a `k` is asked."""
        raise NotImplementedError

    @property
    def has_estimates(self) -> bool:
        """Whether its forecasts' scores and costs come from measured results."""
        return True
