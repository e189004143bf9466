/* Branches that are hard to predict: a merge sort, and lookups in its result. */
#include <stdio.h>
#include <string.h>

enum { COUNT = 200000 };
static unsigned values[COUNT], spare[COUNT], state = 1;

static unsigned draw(void) { return (state = state * 1664525u + 1013904223u) >> 8; }

static void sort(unsigned *part, int length) {
    int half = length / 2, left = 0, right = half, filled = 0;
    if (length < 2) return;
    sort(part, half);
    sort(part + half, length - half);
    while (left < half && right < length) spare[filled++] = part[left] <= part[right] ? part[left++] : part[right++];
    while (left < half) spare[filled++] = part[left++];
    memcpy(part, spare, filled * sizeof *part);
}

static int place_of(unsigned wanted) {
    int low = 0, high = COUNT;
    while (low < high) {
        int middle = (low + high) / 2;
        if (values[middle] < wanted) low = middle + 1;
        else high = middle;
    }
    return low;
}

int main(void) {
    unsigned sum = 0;
    for (int place = 0; place < COUNT; place++) values[place] = draw();
    sort(values, COUNT);
    for (int turn = 0; turn < COUNT; turn++) sum = sum * 31 + place_of(draw());
    printf("%u\n", sum);
    return 0;
}
