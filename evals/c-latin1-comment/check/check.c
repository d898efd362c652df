#include <assert.h>
#include <stdio.h>
#include <string.h>
#include "fan.h"

int main(void)
{
    static char bytes[8192];
    const char *first = "/* R\351gulation du ventilateur. Temp\351ratures en \260C, pr\351cision \2611. */\n";
    FILE *file = fopen("src/fan.c", "rb");
    assert(file && fread(bytes, 1, sizeof bytes - 1, file));
    assert(strstr(bytes, first) == bytes);
    assert(strstr(bytes, "/* pleine vitesse, arr\352t \351vit\351 */\n"));
    assert(fan_percent(70) == 100 && fan_percent(90) == 100);
    assert(fan_percent(69) == 40 && fan_percent(50) == 40 && fan_percent(49) == 0);
    assert(!must_shut_down(85) && must_shut_down(86));
    puts("passed dac42357");
}
