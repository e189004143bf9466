/* Small programs that use a machine in different ways. The first argument names one. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIDE = 128, MOST_THREADS = 16 };

static void multiply(long times) {
    float (*a)[SIDE] = calloc(3 * SIDE, sizeof *a), (*b)[SIDE] = a + SIDE, (*c)[SIDE] = b + SIDE;
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) a[i][j] = i + j, b[i][j] = i - j;
    while (times--)
        for (int i = 0; i < SIDE; i++)
            for (int k = 0; k < SIDE; k++)
                for (int j = 0; j < SIDE; j++) c[i][j] += a[i][k] * b[k][j];
    printf("%g\n", c[7][9]);
    free(a);
}

/* Follows a cycle through a block of so many kilobytes. Each step waits for the one before. */
static void chase(long steps, long kilobytes) {
    unsigned cells = kilobytes * 256, *next = malloc(cells * sizeof *next), at = 0;
    for (unsigned i = 0; i < cells; i++) next[i] = (i * 1664525u + 1013904223u) & (cells - 1);
    while (steps--) at = next[at];
    printf("%u\n", at);
}

static void *work(void *times) {
    multiply((long)times);
    return NULL;
}

int main(int count, char **words) {
    const char *kind = words[1];
    long first = atol(words[2]), second = count > 3 ? atol(words[3]) : 0;
    if (!strcmp(kind, "multiply")) multiply(first);
    if (!strcmp(kind, "chase")) chase(first, second);
    if (!strcmp(kind, "doze"))
        while (first--) multiply(1), usleep(second);
    if (!strcmp(kind, "threads")) {
        pthread_t threads[MOST_THREADS];
        for (long i = 0; i < second; i++) pthread_create(threads + i, NULL, work, (void *)(first / second));
        for (long i = 0; i < second; i++) pthread_join(threads[i], NULL);
    }
    if (!strcmp(kind, "sync")) {
        static char block[1 << 14];
        int file = open("synced", O_WRONLY | O_CREAT | O_TRUNC, 0600);
        while (first--)
            if (write(file, block, sizeof block) < 0 || fsync(file)) return 1;
    }
}
