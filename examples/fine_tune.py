"""How do I put the rules on a Hugging Face encoder?

A small BERT is fine-tuned under `CRFHead` with `Trainer`, on a few sentences that stand for yours, and is then saved
and loaded with its graph. It needs `pip install 'transformers[torch]'`, and downloads 90 MB.
"""

import tempfile

import torch
from transformers import AutoConfig, AutoTokenizer, BertModel, BertPreTrainedModel, Trainer, TrainingArguments

import hexembed as hx
from hexembed.nn import CRFHead

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
RULES = {
    "labels": ["pets", "cats", "dogs", "food", "fruit", "drinks"],
    "implies": [["cats", "pets"], ["dogs", "pets"], ["fruit", "food"], ["drinks", "food"]],
    "excludes": [["pets", "food"], ["cats", "dogs"], ["fruit", "drinks"]],
}
THINGS = {
    "cats": ["cat litter", "a scratching post", "a kitten's bed", "catnip"],
    "dogs": ["a dog lead", "a kennel", "a puppy's collar", "a bone to chew"],
    "fruit": ["apples", "ripe bananas", "a bag of oranges", "fresh cherries"],
    "drinks": ["green tea", "ground coffee", "a can of cola", "sparkling water"],
}


class BertUnderRules(BertPreTrainedModel):
    """The configuration holds the rules, so they are saved with the weights."""

    def __init__(self, config):
        super().__init__(config)
        self.bert = BertModel(config, add_pooling_layer=False)
        self.head = CRFHead(hx.LabelGraph(**config.rules), config.hidden_size)
        self.post_init()

    def forward(self, input_ids, attention_mask, token_type_ids=None, labels=None):
        scores = self.head(self.bert(input_ids, attention_mask, token_type_ids).last_hidden_state[:, 0])
        return {"logits": scores} if labels is None else {"loss": self.head.loss(scores, labels), "logits": scores}


graph = hx.LabelGraph(**RULES)
texts = [f"I bought {thing}." for things in THINGS.values() for thing in things]
Y = graph.close(graph.encode([label for label, things in THINGS.items() for _ in things]))
tokenizer = AutoTokenizer.from_pretrained(ENCODER)
rows = [{**tokenizer(text), "labels": y.tolist()} for text, y in zip(texts, Y, strict=True)]

torch.manual_seed(0)
config = AutoConfig.from_pretrained(ENCODER)
config.rules = RULES
model = BertUnderRules.from_pretrained(ENCODER, config=config)
model.head.start_from(Y)
with tempfile.TemporaryDirectory() as folder:
    settings = TrainingArguments(folder, num_train_epochs=15, learning_rate=2e-4, save_strategy="no", use_cpu=True)
    trainer = Trainer(model, settings, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model(folder)
    loaded = BertUnderRules.from_pretrained(folder)

new = ["A toy mouse for my cat", "Biscuits for our dog", "Two pears", "A bottle of lemonade"]
batch = tokenizer(new, padding=True, return_tensors="pt")
with torch.no_grad():
    scores = loaded(**batch)["logits"]
predicted = graph.decode(loaded.head.predict(scores).numpy())
for text, labels in zip(new, predicted, strict=True):
    print(f"{text}: {' > '.join(labels)}")
