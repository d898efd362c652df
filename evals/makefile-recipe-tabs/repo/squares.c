#include <stdio.h>

int main(void)
{
    for (int n = 1; n <= 10; n++)
        printf("%d\n", n * n);
}
