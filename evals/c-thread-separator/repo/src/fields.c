#include "table.h"

int count_fields(const char *row)
{
    int fields = 1;
    for (; *row; row++)
        fields += *row == ',';
    return fields;
}
