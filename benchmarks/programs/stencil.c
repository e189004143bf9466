/* Loops over floating-point arrays: a blur, and a product of matrices. */
#include <stdio.h>

enum { SIZE = 190, SWEEPS = 260, PRODUCTS = 5 };
static float now[SIZE][SIZE], next[SIZE][SIZE], product[SIZE][SIZE];

static void blur(int size, float to[][SIZE], float from[][SIZE]) {
    for (int row = 1; row < size - 1; row++)
        for (int column = 1; column < size - 1; column++)
            to[row][column] = 0.25f * (from[row - 1][column] + from[row + 1][column] +
                                       from[row][column - 1] + from[row][column + 1]);
}

static void multiply(int size) {
    for (int row = 0; row < size; row++)
        for (int column = 0; column < size; column++)
            for (int step = 0; step < size; step++) product[row][column] += now[row][step] * next[step][column];
}

int main(int count, char **arguments) {
    int size = SIZE + 1 - count; /* which the compiler cannot know */
    (void)arguments;
    for (int row = 0; row < size; row++)
        for (int column = 0; column < size; column++) now[row][column] = next[row][column] = 1 + row * column % 9;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        blur(size, next, now);
        blur(size, now, next);
    }
    for (int turn = 0; turn < PRODUCTS; turn++) multiply(size);
    printf("%.0f\n", product[size / 2][size / 3]);
    return 0;
}
