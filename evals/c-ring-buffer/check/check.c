#include <assert.h>
#include <stdio.h>
#include "ring.h"

int main(void)
{
    struct ring ring = {0};
    int value;
    for (int pushes = 0; pushes <= 13; pushes++) {
        int kept = pushes < 4 ? pushes : 4;
        for (int i = 0; i < pushes; i++)
            ring_push(&ring, i);
        assert(ring.count == kept);
        for (int i = pushes - kept; i < pushes; i++)
            assert(ring_pop(&ring, &value) && value == i);
        assert(!ring_pop(&ring, &value));
    }
    puts("passed 4e0a8074");
}
