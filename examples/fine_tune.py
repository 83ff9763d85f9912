"""How do I put the rules on a network of my own?

A small convolutional encoder stands for yours. It is first trained on another task, telling which way a digit has been
turned, and then fine-tuned under each head on the digits' fifteen labels. It needs the extra `torch`.
"""

import torch
from torch import nn

import hexembed as hx
from hexembed.nn import BallHead, CRFHead

torch.manual_seed(0)
data = hx.load_digits()
images = torch.tensor(data.X, dtype=torch.float32).view(-1, 1, 8, 8)
images = (images - images.mean()) / images.std()
X, X_test = images[::2], images[1::2]
Y, Y_test = torch.tensor(data.Y[::2]), torch.tensor(data.Y[1::2])


def pretrained_encoder():
    encoder = nn.Sequential(nn.Conv2d(1, 16, 3), nn.GELU(), nn.Flatten(), nn.Linear(16 * 6 * 6, 128), nn.GELU())
    model = nn.Sequential(encoder, nn.Linear(128, 4))
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for batch in X.split(32):
        turned = torch.cat([batch.rot90(turns, (2, 3)) for turns in range(4)])
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(turned), torch.arange(4).repeat_interleave(len(batch))).backward()
        optimizer.step()
    return encoder


def fine_tune(encoder, head, epochs=20):
    model = nn.Sequential(encoder, head)
    rates = [{"params": encoder.parameters(), "lr": 2e-3}, {"params": head.parameters(), "lr": 5e-3}]
    optimizer = torch.optim.AdamW(rates)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        for batch in torch.randperm(len(X)).split(64):
            optimizer.zero_grad()
            head.loss(model(X[batch]), Y[batch]).backward()
            optimizer.step()
        schedule.step()
    return model.eval()


reports = {}
for head in CRFHead(data.graph, 128).start_from(Y), BallHead(data.graph, 128, rank=16):
    model = fine_tune(pretrained_encoder(), head)
    with torch.no_grad():
        scores = model(X_test)
    predicted, probabilities = head.predict(scores).numpy(), head.marginals(scores).numpy()
    report = hx.metrics.evaluate(Y_test.numpy(), predicted, data.graph, probabilities=probabilities).model
    reports[type(head).__name__] = report
    print(
        f"{type(head).__name__}: {report.exact_match:.0%} of the test rows are wholly right, AU(PRC) is "
        f"{report.average_precision:.3f}, and {report.inconsistent_rows} rows break a rule."
    )
print("The balls are", proof := hx.verify(head.score_model(), data.graph))
