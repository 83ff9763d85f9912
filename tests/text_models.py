"""The text models of the tests: a real one by its name, and tiny ones with random weights in folders."""

import string

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH = 8
MAX_TOKENS = 64


def write_tiny(folder, *, seed=0, pooling="mean", max_tokens=MAX_TOKENS, **settings):
    """Save a one-layer model that reads a letter at a time."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    vocabulary = {token: k for k, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters])}
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(seed)
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes), add_pooling_layer=False).save_pretrained(folder)
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    modules = [Transformer(str(folder), max_seq_length=max_tokens), Pooling(WIDTH, pooling)]
    SentenceTransformer(modules=modules, **settings).save(str(folder), create_model_card=False)
    return folder
