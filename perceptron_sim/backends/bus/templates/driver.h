// The driver of the module @NAME@, written by perceptron-sim. It is C99, and calls no library.
//
// `base` is the module's address. A function that can fail returns -1 when it does. Calls on one
// module must not interrupt one another. To reach the registers in another way, define
// @PREFIX@_READ and @PREFIX@_WRITE before including this file.
//
@NOTES@

#ifndef @PREFIX@_H
#define @PREFIX@_H

#include <stdint.h>

#ifndef @PREFIX@_READ
#define @PREFIX@_READ(address) (*(volatile uint32_t *)(address))
#endif
#ifndef @PREFIX@_WRITE
#define @PREFIX@_WRITE(address, value) (*(volatile uint32_t *)(address) = (value))
#endif

// The most status polls for a weight command. Only a stalled DMA transfer delays one.
#ifndef @PREFIX@_MAX_POLLS
#define @PREFIX@_MAX_POLLS 1000000L
#endif

@SIZES@

@REGISTERS@

// One sample. For a DMA engine, put an array of these at an address that is a multiple of 4.
// Each sample gives back a uint32_t, with the fields y and mistake where RESULT has them.
typedef struct {
@SAMPLE@
} @NAME@_sample;

@WEIGHT_TYPE@
@MARGIN_TYPE@

// 1 if the module at `base` has the sizes that this driver was written for, else 0.
static inline int @NAME@_probe(uintptr_t base) {
    return @PREFIX@_READ(base + @PREFIX@_REG_ID) == @PREFIX@_ID;
}

// Restores the starting weights and margin, and clears the counters, events and interrupts.
static inline void @NAME@_reset(uintptr_t base) {
    @PREFIX@_WRITE(base + @PREFIX@_REG_CONTROL, @PREFIX@_CONTROL_RESET);
}

// The @PREFIX@_STATUS_* bits.
static inline uint32_t @NAME@_status(uintptr_t base) {
    return @PREFIX@_READ(base + @PREFIX@_REG_STATUS);
}

static inline uint32_t @NAME@_samples(uintptr_t base) {
    return @PREFIX@_READ(base + @PREFIX@_REG_SAMPLES);
}

static inline uint32_t @NAME@_mistakes(uintptr_t base) {
    return @PREFIX@_READ(base + @PREFIX@_REG_MISTAKES);
}

static inline uint32_t @NAME@_updates(uintptr_t base) {
    return @PREFIX@_READ(base + @PREFIX@_REG_UPDATES);
}

// Lets these @PREFIX@_EVENTS_* bits, and no others, raise irq.
static inline void @NAME@_enable_irq(uintptr_t base, uint32_t events) {
    @PREFIX@_WRITE(base + @PREFIX@_REG_IRQ_ENABLE, events);
}

// Returns the @PREFIX@_EVENTS_* bits that are set, and clears them, which lowers irq.
static inline uint32_t @NAME@_take_events(uintptr_t base) {
    uint32_t events = @PREFIX@_READ(base + @PREFIX@_REG_EVENTS);
    @PREFIX@_WRITE(base + @PREFIX@_REG_EVENTS, events);
    return events;
}

// An input as a sample holds it. One beyond the format's range is clipped.
static inline @FIELD_TYPE@ @NAME@_code(int32_t x) {
    return (@FIELD_TYPE@)@CLIPPED@;
}

// Fills in a sample for DMA. Fails if `target` is out of range.
static inline int @NAME@_pack(
    @NAME@_sample *sample, const int32_t *x, int target, int learn, int last
) {
    if (target < 0 || target >= @PREFIX@_CLASSES) return -1;
    sample->target = (uint8_t)target;
    sample->learn = (uint8_t)(learn != 0);
    sample->last = (uint8_t)(last != 0);
    for (int i = 0; i < @PREFIX@_INPUTS; i++) sample->x[i] = @NAME@_code(x[i]);
    return 0;
}

// Writes a sample, and does not wait for its result. Fails if `target` is out of range.
static inline int @NAME@_start(uintptr_t base, const int32_t *x, int target, int learn, int last) {
    if (target < 0 || target >= @PREFIX@_CLASSES) return -1;
    uint32_t header = (uint32_t)target << @PREFIX@_SAMPLE_START_TARGET_SHIFT
        | (uint32_t)(learn != 0) << @PREFIX@_SAMPLE_START_LEARN_SHIFT
        | (uint32_t)(last != 0) << @PREFIX@_SAMPLE_START_LAST_SHIFT;
    @PREFIX@_WRITE(base + @PREFIX@_REG_SAMPLE_START, header);
    for (int i = 0; i < @PREFIX@_INPUTS;) {
        uint32_t word = 0;
        for (int shift = 0; shift < 32 && i < @PREFIX@_INPUTS; shift += @FIELD_BITS@)
            word |= (uint32_t)(uint@FIELD_BITS@_t)@NAME@_code(x[i++]) << shift;
        @PREFIX@_WRITE(base + @PREFIX@_REG_SAMPLE_DATA, word);
    }
    return 0;
}

// Waits for y of the sample that was written last. Fails if DMA has preempted the sample.
static inline int @NAME@_result(uintptr_t base) {
    uint32_t result;
    do {
        result = @PREFIX@_READ(base + @PREFIX@_REG_RESULT);
    } while ((result & (@PREFIX@_RESULT_PENDING | @PREFIX@_RESULT_VALID)) == @PREFIX@_RESULT_PENDING);
    return result & @PREFIX@_RESULT_VALID ? (int)(result & @PREFIX@_RESULT_Y) : -1;
}

// Learns from the @PREFIX@_INPUTS codes at `x`, and returns y from before the update.
static inline int @NAME@_learn(uintptr_t base, const int32_t *x, int target) {
    return @NAME@_start(base, x, target, 1, 0) ? -1 : @NAME@_result(base);
}

// The same for the last sample of an epoch, after which @PREFIX@_STATUS_CONVERGED is up to date.
static inline int @NAME@_learn_last(uintptr_t base, const int32_t *x, int target) {
    return @NAME@_start(base, x, target, 1, 1) ? -1 : @NAME@_result(base);
}

// Returns y, and changes no weight.
static inline int @NAME@_classify(uintptr_t base, const int32_t *x) {
    return @NAME@_start(base, x, 0, 0, 0) ? -1 : @NAME@_result(base);
}

static inline int @NAME@_await_weight(uintptr_t base) {
    for (long polls = 0; polls < @PREFIX@_MAX_POLLS; polls++)
        if (!(@NAME@_status(base) & @PREFIX@_STATUS_WEIGHT_BUSY)) return 0;
    return -1;
}

// The number of weights of a neuron besides its bias, or -1 if there is no such neuron.
static inline int @NAME@_get_fan_in(int neuron) {
@FAN_IN@
}

static inline int @NAME@_weight_command(uintptr_t base, int neuron, int slot, uint32_t write) {
    if (slot < 0 || slot > @NAME@_get_fan_in(neuron)) return -1;
    uint32_t command = write | (uint32_t)neuron << @PREFIX@_SLOT_BITS | (uint32_t)slot;
    @PREFIX@_WRITE(base + @PREFIX@_REG_WEIGHT_COMMAND, command);
    return @NAME@_await_weight(base);
}

// Slot 0 is the neuron's bias, and slot 1 its first weight. Neurons are numbered layer by layer,
// and two classes share one output neuron.
static inline int @NAME@_get_weight(uintptr_t base, int neuron, int slot, @NAME@_weight *weight) {
    if (@NAME@_await_weight(base) || @NAME@_weight_command(base, neuron, slot, 0)) return -1;
@GET_WEIGHT@
    return 0;
}

// Reads all @PREFIX@_WEIGHTS codes in the order that `perceptron-sim convert --weight-codes` takes:
// neuron by neuron, bias first. Send no samples meanwhile, or the codes will be from different times.
static inline int @NAME@_get_weights(uintptr_t base, @NAME@_weight *weights) {
    for (int neuron = 0; neuron < @PREFIX@_NEURONS; neuron++)
        for (int slot = 0; slot <= @NAME@_get_fan_in(neuron); slot++)
            if (@NAME@_get_weight(base, neuron, slot, weights++)) return -1;
    return 0;
}

// Fails if there is no such weight, or if it cannot hold that code.
static inline int @NAME@_set_weight(uintptr_t base, int neuron, int slot, @NAME@_weight weight) {
    if (@NAME@_await_weight(base)) return -1;
@SET_WEIGHT@
    return @NAME@_weight_command(base, neuron, slot, @PREFIX@_WEIGHT_COMMAND_WRITE);
}

static inline void @NAME@_get_margin(uintptr_t base, @NAME@_margin *margin) {
@GET_MARGIN@
}

// 0 gives the textbook rule. Fails if the register cannot hold that code.
static inline int @NAME@_set_margin(uintptr_t base, @NAME@_margin margin) {
@SET_MARGIN@
    return 0;
}

#endif
