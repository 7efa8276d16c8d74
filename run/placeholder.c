/* The forwarder is linked against this library, in whose place `cushim run` puts the real driver.
 */
const char cushim_driver_placeholder = 0;
