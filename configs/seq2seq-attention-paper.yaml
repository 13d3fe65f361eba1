# Seq2Seq with attention, as in section 4 of its paper. At this learning rate it needs hours.
model: seq2seq-attention
embedding_size: 64
hidden_size: 128
batch_size: 64
learning_rate: 3.0e-6
learning_rate_decay: 1.0
dropout: 0.0
min_count: 1
sampled_words: 0
epochs: 2000
patience: 100
