"""TabM with its package's default architecture and optimiser, on mean fills and flags."""

import copy

import numpy as np
import tabm
import torch
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from torch.nn import functional

from benchmarks.robustness.peers import Peer, one_hot

PATIENCE = 5


class TabM(Peer):
    def fit(self, X, y):
        torch.manual_seed(self.seed)
        self.encode = one_hot(X)
        # Flags stay 0 or 1: standardised, a rare one would swamp the inputs once gaps are common.
        fill = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        self.scale = make_union(fill, MissingIndicator(error_on_new=False)).fit(self.encode(X))
        self.centre, self.spread = y.mean(), y.std()
        x = self._inputs(X)
        standard = torch.tensor((y - self.centre) / self.spread, dtype=torch.float32)
        target = standard if self.regression else torch.tensor(y).long()
        outputs = 1 if self.regression else int(y.max()) + 1
        self.model = tabm.TabM.make(n_num_features=x.shape[1], d_out=outputs)
        optimiser = torch.optim.AdamW(self.model.parameters(), lr=2e-3, weight_decay=3e-4)
        strata = None if self.regression else y
        parts = train_test_split(
            np.arange(len(y)), test_size=0.2, stratify=strata, random_state=self.seed
        )
        train, held = map(torch.tensor, parts)
        best, waited = np.inf, 0
        while waited < PATIENCE:
            self.model.train()
            for rows in train[torch.randperm(len(train))].split(min(256, len(train) // 8)):
                members = self.model(x[rows])
                wanted = target[rows].repeat_interleave(members.shape[1])
                optimiser.zero_grad()
                self._loss(members.flatten(0, 1), wanted).backward()
                optimiser.step()
            mean = self._mean(x[held])
            loss = float(self._loss(mean if self.regression else mean.log(), target[held]))
            waited += 1
            if loss < best:
                best, waited, kept = loss, 0, copy.deepcopy(self.model.state_dict())
        self.model.load_state_dict(kept)
        return self

    def _inputs(self, X):
        scaled = self.scale.transform(self.encode(X))
        return torch.tensor(scaled, dtype=torch.float32).clamp(-8, 8)

    def _loss(self, out, target):
        if self.regression:
            return functional.mse_loss(out[:, 0], target)
        return functional.cross_entropy(out, target)

    @torch.no_grad()
    def _mean(self, x):
        self.model.eval()
        out = torch.cat([self.model(part) for part in x.split(64)])
        return (out if self.regression else out.softmax(-1)).mean(1)

    def score(self, X):
        mean = self._mean(self._inputs(X)).double().numpy()
        return mean * self.spread + self.centre if self.regression else mean
