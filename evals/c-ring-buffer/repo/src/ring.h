#ifndef RING_H
#define RING_H

#include <stdbool.h>

#define RING_SIZE 4

struct ring {
    int values[RING_SIZE];
    int head; /* index of the oldest value */
    int count;
};

void ring_push(struct ring *ring, int value);
bool ring_pop(struct ring *ring, int *value);

#endif
