# TANR as in section 3.1 of its paper. GloVe is at https://nlp.stanford.edu/projects/glove/
# Put the file in the current folder, or add --set embeddings=PATH.
model: tanr
embeddings: glove.840B.300d.txt
filters: 400
window: 3
negatives: 4
topic_weight: 0.2
batch_size: 64
