"""Find that a classifier's confidence cannot be trusted, repair it, and get sets that hold the truth 95% of the time.

Start `nextpoint serve` first.
"""

from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import shuffle

import nextpoint

images, digits = shuffle(*load_digits(return_X_y=True), random_state=0)
model = RandomForestClassifier(random_state=0).fit(images[:300], digits[:300])
client = nextpoint.Client()

# The calibrator, the conformal predictor and the final check each need rows that nothing before them has seen.
for name, start in {"digits-calibration": 300, "digits-conformal": 800, "digits-test": 1300}.items():
    rows = slice(start, start + 500)
    outputs = {"classes": model.classes_, "labels": digits[rows], "probabilities": model.predict_proba(images[rows])}
    client.predictions.upload(name, outputs)

print(client.predictions.calibration("digits-calibration").summary)

print(client.calibrators.fit("digits", "digits-calibration", method="temperature").summary)
print(client.calibrators.evaluate("digits", "digits-test").summary)
Path("digits.png").write_bytes(client.predictions.diagram("digits-test", calibrator="digits"))

print(client.conformal.fit("digits", "digits-conformal", alpha=0.05, calibrator="digits", keep_top_class=True).summary)
print(client.conformal.evaluate("digits", "digits-test").summary)

# In production, send the model's raw outputs.
answer = client.conformal.predict("digits", {"probabilities": model.predict_proba(images[-12:])})
print("Sets:", answer.sets)
print("Truth:", digits[-12:].tolist())
