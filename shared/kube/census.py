"""What a drain or a stop would meet, counted while the pods stream past so that memory stays flat."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

from shared.kube.budgets import Budgets
from shared.kube.pods import Pod

Question = Callable[[Pod], bool]
_NAMES_KEPT = 1000
_EXAMPLES_KEPT = 10


@dataclass
class Tally:
    """The pods that a question holds for."""

    ready: int = 0
    evicted: int = 0
    # One for each of the first few owners, and the same among those that would be evicted.
    examples: dict[str, Pod] = field(default_factory=dict)
    evicted_examples: dict[str, Pod] = field(default_factory=dict)

    def add(self, pod: Pod, is_evicted: bool) -> None:
        self.ready += pod.ready
        self.evicted += pod.ready and is_evicted
        for examples in [self.examples, self.evicted_examples][: 1 + is_evicted]:
            if len(examples) < _EXAMPLES_KEPT:
                examples.setdefault(pod.owner or pod.name, pod)


@dataclass
class Census:
    budgets: Budgets
    questions: Mapping[Hashable, Question] = field(default_factory=dict)
    answers: dict[Hashable, Tally] = field(default_factory=dict)
    # By node, the pods that take an address of their own.
    addresses: Counter[str] = field(default_factory=Counter)
    # Those that are used on nodes that stay.
    spared_claims: set[str] = field(default_factory=set)
    # The rest is about the pods that would be evicted.
    standalone: int = 0
    standalone_names: list[str] = field(default_factory=list)
    # How many pods each group of overlapping budgets shares. The API refuses to evict those at all.
    overlaps: Counter[tuple[str, ...]] = field(default_factory=Counter)
    # Those with a volume or a choice of nodes. One stands for all of its owner's that are alike.
    tied: dict[object, Pod] = field(default_factory=dict)

    def count(self, pod: Pod, *, is_evicted: bool) -> None:
        covering, needs_budget = [] if pod.leaving else self.budgets.over(pod), is_evicted and not pod.pending
        for budget in covering:
            budget.pods += 1
            budget.ready += pod.ready
            budget.evicted_ready += needs_budget and pod.ready
            budget.evicted_unready += needs_budget and not pod.ready
        if needs_budget and len(covering) > 1:
            self.overlaps[tuple(budget.name for budget in covering)] += 1
        if is_evicted and not pod.owner:
            self.standalone += 1
            self.standalone_names += [pod.name] if self.standalone <= _NAMES_KEPT else []
        self.addresses[pod.node] += not pod.host_network
        self.spared_claims.update(() if is_evicted else pod.claims)
        for key, question in self.questions.items():
            if not pod.leaving and question(pod):
                self.answers.setdefault(key, Tally()).add(pod, is_evicted)
        if is_evicted and (pod.folders or pod.claims or pod.confinement):
            self.tied.setdefault((pod.owner or pod.name, pod.folders, pod.claims, str(pod.confinement)), pod)
