ktr_layer(ktr_client . ktr_flow)
