#include "ring.h"

void ring_push(struct ring *ring, int value)
{
    ring->values[(ring->head + ring->count) % RING_SIZE] = value;
    ring->count++;
}

bool ring_pop(struct ring *ring, int *value)
{
    if (ring->count == 0)
        return false;
    *value = ring->values[ring->head];
    ring->head = (ring->head + 1) % RING_SIZE;
    ring->count--;
    return true;
}
