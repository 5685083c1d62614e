// Runs the driver of the module `chip` against registers that only remember what was written.
// It has three inputs of 12 bits, three classes, and weights of 40 bits.

#include <assert.h>
#include <stdint.h>
#include <string.h>

static uint32_t registers[64], written[8];
static int writes;

#define CHIP_READ(address) registers[(address) / 4]
#define CHIP_WRITE(address, value) (registers[(address) / 4] = written[writes++ % 8] = (value))
#define CHIP_MAX_POLLS 3
#include "chip.h"

int main(void) {
    // DMA and register writes carry the same bytes, and both clip.
    const int32_t x[] = {-5, 70000, -70000};
    chip_sample sample = {0};
    assert(sizeof sample == 12 && chip_pack(&sample, x, 2, 7, 1) == 0);
    assert(sample.x[0] == -5 && sample.x[1] == 2047 && sample.x[2] == -2048);
    CHIP_READ(CHIP_REG_RESULT) = CHIP_RESULT_VALID | CHIP_RESULT_MISTAKE | 1;
    assert(chip_learn_last(0, x, 2) == 1 && writes == 3 && written[0] == 0x010102);
    assert(memcmp(written, &sample, sizeof sample) == 0);

    assert(chip_learn(0, x, 3) == -1 && chip_learn(0, x, -1) == -1 && writes == 3);
    CHIP_READ(CHIP_REG_RESULT) = 0;  // as when DMA has the core
    assert(chip_classify(0, x) == -1);

    const chip_weight lowest = -(INT64_C(1) << 39);
    chip_weight weight;
    assert(chip_set_weight(0, 2, 3, lowest + 1) == 0);
    assert(CHIP_READ(CHIP_REG_WEIGHT_COMMAND) == (1u << 31 | 2 << 2 | 3));
    assert(chip_get_weight(0, 2, 3, &weight) == 0 && weight == lowest + 1);
    assert(chip_set_weight(0, 0, 0, lowest - 1) == -1 && chip_set_weight(0, 0, 0, -lowest) == -1);
    assert(chip_set_weight(0, 3, 0, 0) == -1 && chip_get_weight(0, 0, 4, &weight) == -1);
    chip_weight weights[CHIP_WEIGHTS + 1] = {0};
    assert(chip_set_weight(0, 0, 0, weight) == 0);
    writes = 0;
    assert(CHIP_WEIGHTS == 12 && chip_get_weights(0, weights) == 0 && writes == 12);
    for (uint32_t index = 4; index < 12; index++) assert(written[index % 8] == index);
    assert(weights[0] == weight && weights[11] == weight && weights[12] == 0);
    CHIP_READ(CHIP_REG_STATUS) = CHIP_STATUS_WEIGHT_BUSY;
    assert(chip_get_weight(0, 0, 0, &weight) == -1 && chip_get_weights(0, weights) == -1);

    chip_margin margin;
    assert(chip_set_margin(0, UINT64_C(0x123456789)) == 0 && chip_set_margin(0, UINT64_MAX) == -1);
    chip_get_margin(0, &margin);
    assert(margin == UINT64_C(0x123456789));
    return 0;
}
