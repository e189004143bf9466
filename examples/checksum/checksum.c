/* Sums up blocks of generated data, as a storage engine might. The comparison examples use it. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 1 << 22, SLOTS = 1 << 12 };
static unsigned char data[BYTES], copy[BYTES];
static uint32_t seen[SLOTS];

static uint32_t hash(const unsigned char *block, int size) {
    uint32_t sum = 2166136261u;
    for (int i = 0; i < size; i++) sum = (sum ^ block[i]) * 16777619u;
    return sum;
}

static int has(int argc, char **argv, const char *flag) {
    for (int i = 3; i < argc; i++)
        if (!strcmp(argv[i], flag)) return 1;
    return 0;
}

int main(int argc, char **argv) {
    if (argc < 3) return fputs("usage: checksum BLOCK PASSES [--dedup] [--sync] [--verify] [--count]\n", stderr), 2;
    int block = atoi(argv[1]), passes = atoi(argv[2]);
    int dedup = has(argc, argv, "--dedup"), sync = has(argc, argv, "--sync");
    int verify = has(argc, argv, "--verify"), count = has(argc, argv, "--count");
    uint32_t state = 1, total = 0;
    for (int i = 0; i < BYTES; i++) data[i] = (state = state * 1664525u + 1013904223u) >> 24;
    for (int pass = 0; pass < passes; pass++)
        for (int start = 0; start + block <= BYTES; start += block) {
            uint32_t sum = hash(data + start, block);
            if (dedup && seen[sum % SLOTS] == sum) continue;
            if (dedup) seen[sum % SLOTS] = sum;
            if (sync) memcpy(copy + start, data + start, block);
            if (verify) total += hash(sync ? copy + start : data + start, block) != sum;
            for (int i = 0; count && i < block; i++) total += data[start + i] == 0;
            total += sum;
        }
    printf("%u\n", total);
    return 0;
}
