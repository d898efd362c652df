#ifndef FAN_H
#define FAN_H

int fan_percent(int celsius);
int must_shut_down(int celsius);

#endif
