/* Calls and dispatch: a random tree of arithmetic, evaluated again and again. */
#include <stdio.h>

enum kind { NUMBER, INPUT, ADD, SUBTRACT, MULTIPLY, LEAST, SHIFT, KINDS };
enum { DEPTH = 9, TURNS = 20000 };
struct node {
    enum kind kind;
    unsigned number;
    struct node *left, *right;
};
static struct node nodes[2 << DEPTH];
static unsigned used, state = 7;

static unsigned draw(void) { return (state = state * 1664525u + 1013904223u) >> 8; }

static struct node *grow(int depth) {
    struct node *node = &nodes[used++];
    node->number = draw() % 1000;
    node->kind = depth ? ADD + draw() % (KINDS - ADD) : draw() % ADD;
    if (depth) {
        node->left = grow(depth - 1);
        node->right = grow(depth - 1);
    }
    return node;
}

static unsigned least(unsigned one, unsigned other) { return one < other ? one : other; }

static unsigned value_of(const struct node *node, unsigned input) {
    switch (node->kind) {
    case NUMBER: return node->number;
    case INPUT: return input;
    case ADD: return value_of(node->left, input) + value_of(node->right, input);
    case SUBTRACT: return value_of(node->left, input) - value_of(node->right, input);
    case MULTIPLY: return value_of(node->left, input) * value_of(node->right, input);
    case LEAST: return least(value_of(node->left, input), value_of(node->right, input));
    default: return value_of(node->left, input) >> (value_of(node->right, input) & 7);
    }
}

int main(void) {
    const struct node *root = grow(DEPTH);
    unsigned sum = 0;
    for (unsigned input = 0; input < TURNS; input++) sum = sum * 31 + value_of(root, input);
    printf("%u\n", sum);
    return 0;
}
