/* Régulation du ventilateur. Températures en °C, précision ±1. */
#include "fan.h"

int fan_percent(int celsius)
{
    if (celsius >= 85) /* pleine vitesse, arrêt évité */
        return 100;
    if (celsius >= 50)
        return 40;
    return 0;
}

int must_shut_down(int celsius)
{
    return celsius > 85;
}
