FROM berth-example/python
WORKDIR /app
COPY shop shop
EXPOSE 8000
CMD ["python3", "-m", "shop"]
