SECTIONS { .text.resident : { *(.text.*mcpctl_gateway*) } } INSERT BEFORE .text;
