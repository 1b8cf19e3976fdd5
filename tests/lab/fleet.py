"""Made-up results of many models with long names, whose skill differs by task."""

import numpy as np

from tests.samples import table, texts

FAMILIES = [
    "meta-llama/Meta-Llama-3.{version}-{size}B-Instruct-Turbo",
    "Qwen/Qwen2.{version}-Coder-{size}B-Instruct-GPTQ-Int4",
    "mistralai/Mistral-Small-{size}B-Instruct-250{version}",
    "google/gemini-{version}.5-flash-{size}b-thinking-preview",
]


def fleet(count=24, inputs=400):
    """Dearer models tend to be better, and most of all at algebra."""
    rng = np.random.default_rng(count)
    names = [
        FAMILIES[index % 4].format(version=1 + index % 3, size=1 + index * index // 2 + index)
        for index in range(count)
    ]
    size = np.linspace(0, 1, count)
    skill = size + rng.normal(0, 0.15, count)
    is_algebra = np.arange(inputs)[:, None] % 2
    chance = np.where(is_algebra, 0.1 + 0.7 * skill, 0.6 + 0.6 * skill.clip(max=0.5))
    luck = 0.85 * rng.random((inputs, 1)) + 0.15 * rng.random((inputs, count))
    cost = 2e-5 * 300**size * rng.uniform(0.7, 1.3, (inputs, count))
    results = table(texts(inputs), luck < chance, cost, names)
    return results.assign(task=np.where(results["input"].str[0] == "P", "algebra", "cooking"))
